package io.sparkcollectives.rank;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.group.Transfer;
import io.sparkcollectives.transport.Team;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/** What a rank's earlier calls mean for its later ones. A step that runs again gets it back. */
final class Ledger {
  private record ArrayWrite(Buffer array, Transfer transfer) {}

  private final Set<Long> splits;
  private final Map<Long, Long> exchangesByTeam;
  private final Deque<ArrayWrite> arrayWrites = new ArrayDeque<>();

  Ledger() {
    this(Set.of(), Map.of());
  }

  private Ledger(Set<Long> splits, Map<Long, Long> exchangesByTeam) {
    this.splits = new HashSet<>(splits);
    this.exchangesByTeam = new HashMap<>(exchangesByTeam);
  }

  /** Returns a copy that has no pending writes. */
  synchronized Ledger copy() {
    return new Ledger(splits, exchangesByTeam);
  }

  /** Returns false if the same ranks have been split in the same way before. */
  synchronized boolean addSplit(long signature) {
    return splits.add(signature);
  }

  synchronized int splits() {
    return splits.size();
  }

  /** Counts a collective that travels as messages, and could be mistaken for the user's own. */
  void countExchange(Team team) {
    exchangesByTeam.merge(team.id(), 1L, Long::sum);
  }

  long exchanges(Team team) {
    return exchangesByTeam.getOrDefault(team.id(), 0L);
  }

  void addArrayWrite(Buffer array, Transfer transfer) {
    arrayWrites.add(new ArrayWrite(array, transfer));
  }

  boolean isBeingWritten(Buffer array) {
    while (!arrayWrites.isEmpty() && arrayWrites.element().transfer().hasSucceeded()) {
      arrayWrites.remove();
    }
    for (ArrayWrite write : arrayWrites) {
      if (write.array().overlaps(array)) {
        return true;
      }
    }
    return false;
  }
}
