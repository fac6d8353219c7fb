package io.sparkcollectives.internal.protocol;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.common.Hashing;
import io.sparkcollectives.internal.common.RankGroup;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** A rank's calls on all of its sequences. Its {@link RankStateMachine} guards it. */
public final class FlightRecorder {
  private static final int RECENT = 3;

  private final int rank;
  private final int history;
  private final Map<Long, Integer> nextMemberByGroup = new HashMap<>();
  private final Map<SequenceId, SequenceLog> logs = new LinkedHashMap<>();
  private final Deque<CallRecord> recent = new ArrayDeque<>();

  public FlightRecorder(RankGroup everyone, int history) {
    this.rank = everyone.rank();
    this.history = history;
    restartSetup();
    join(everyone);
  }

  /**
   * Adds a group. That a rank reports a split's sequence is how the coordinator knows its members.
   */
  public void join(RankGroup group) {
    nextMemberByGroup.put(group.id(), group.members()[(group.rank() + 1) % group.size()]);
    logOf(SequenceId.ofCollectives(group.id()));
  }

  private SequenceLog logOf(SequenceId sequence) {
    return logs.computeIfAbsent(sequence, unused -> new SequenceLog(sequence, history));
  }

  public boolean has(SequenceId sequence) {
    return logs.containsKey(sequence);
  }

  public CallRecord record(SequenceId sequence, CallSignature call) {
    return remember(logOf(sequence).add(call));
  }

  /** Records a call of an observed sequence, under the number that its library gave it. */
  public CallRecord record(SequenceId sequence, long number, CallSignature call) {
    return remember(logOf(sequence).add(number, call));
  }

  /** Adds an observed sequence if it is new, and says how much of it is known. */
  public void mark(SequenceId sequence, SequenceDigest.Coverage coverage) {
    logOf(sequence).limit(coverage);
  }

  private CallRecord remember(CallRecord entry) {
    if (recent.size() == RECENT) {
      recent.remove();
    }
    recent.add(entry);
    return entry;
  }

  /**
   * Folds the digests of its own sequences into one number. The ranks' numbers add up to zero if
   * all agree on every sequence, and otherwise almost surely do not.
   *
   * <p>The ranks of a sequence form a ring. Each adds its digest under its own number, and takes it
   * away under the next one's, so that equal digests cancel.
   */
  public long balance() {
    long balance = 0;
    for (var entry : logs.entrySet()) {
      SequenceId sequence = entry.getKey();
      if (!sequence.equals(SequenceId.SETUP) && !sequence.isObserved()) {
        int next =
            sequence.isPair()
                ? sequence.from() + sequence.to() - rank
                : requireNonNull(nextMemberByGroup.get(sequence.group()));
        long digest =
            Hashing.of(sequence.group(), sequence.from(), sequence.to(), entry.getValue().hash());
        balance += Hashing.add(digest, rank) - Hashing.add(digest, next);
      }
    }
    return balance;
  }

  public void save() {

    logs.values().forEach(SequenceLog::save);
  }

  /** Forgets the calls and splits since {@link #save}. */
  public void restore() {
    logs.values().removeIf(log -> !log.isSaved());
    logs.values().forEach(SequenceLog::restore);
  }

  /** Starts set-up from its first step, as each rebuilding does. */
  public void restartSetup() {
    logs.put(SequenceId.SETUP, new SequenceLog(SequenceId.SETUP, history));
  }

  public List<CallRecord> recent() {
    return List.copyOf(recent);
  }

  public List<SequenceDigest> digests(List<CallRecord> unfinished, boolean inFull) {
    Map<SequenceId, Long> finished =
        unfinished.stream()
            .collect(Collectors.toMap(CallRecord::sequence, call -> call.number() - 1, Math::min));
    List<SequenceDigest> digests = new ArrayList<>();
    logs.forEach(
        (sequence, log) ->
            digests.add(log.digest(finished.getOrDefault(sequence, log.issued()), inFull)));
    return digests;
  }
}
