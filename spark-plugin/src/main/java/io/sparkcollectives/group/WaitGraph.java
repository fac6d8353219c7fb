package io.sparkcollectives.group;

import static java.util.Objects.requireNonNull;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;

/** Who waits for whom at one moment, among the ranks whose waits have grown long. */
final class WaitGraph {
  /** Shorter waits are the normal course of things. */
  private static final long LONG_NANOS = TimeUnit.MILLISECONDS.toNanos(500);

  /** A call on a lane, or the vote. */
  record Goal(Lane lane, long number) {}

  private final List<Seat> seats;
  private final long votesPassed;
  private final Map<Seat, List<Goal>> goals = new LinkedHashMap<>();
  private final Map<Goal, List<Seat>> waitersAt = new LinkedHashMap<>();
  private final Map<Goal, BitSet> absentAt = new HashMap<>();

  WaitGraph(List<Seat> seats, long votesPassed) {
    this.seats = seats;
    this.votesPassed = votesPassed;
    for (Seat seat : seats) {
      List<Goal> own = seat.heardAt - seat.waitingSince < LONG_NANOS ? List.of() : goalsOf(seat);
      if (!own.isEmpty()) {
        goals.put(seat, own);
        own.forEach(goal -> waitersAt.computeIfAbsent(goal, g -> new ArrayList<>()).add(seat));
      }
    }
  }

  private List<Goal> goalsOf(Seat seat) {
    Pending pending = seat.pending();
    if (pending == null) {
      return seat.isVoting(votesPassed) ? List.of(new Goal(Lane.VOTE, 0)) : List.of();
    }
    return pending.watched()
        ? pending.entries().stream().map(entry -> new Goal(entry.lane(), entry.number())).toList()
        : List.of();
  }

  Map<Goal, List<Seat>> waiters() {
    return waitersAt;
  }

  /** Returns whether a rank waits for other ranks or the network, and not for its own stream. */
  boolean isHeldUp(Seat seat) {
    Pending pending = seat.pending();
    // Whoever is still at the rendezvous when others wait for it has only itself to blame.
    return goals.containsKey(seat)
        && (pending == null
            || (pending.arrived() && !pending.first().call().equals(Call.RENDEZVOUS)));
  }

  /**
   * Returns, for each rank at which a trail of waits ends, how long others have been waiting for
   * it. The rest have 0.
   */
  long[] nanosAwaited(long now) {
    long[] nanos = new long[seats.size()];
    waitersAt.forEach(
        (goal, waiters) -> {
          BitSet absent = absent(goal);
          long longest =
              waiters.stream()
                  .filter(waiter -> !absent.get(waiter.rank))
                  .mapToLong(waiter -> now - waiter.waitingSince)
                  .max()
                  .orElse(0);
          absent.stream()
              .filter(rank -> !isHeldUp(seats.get(rank)))
              .forEach(rank -> nanos[rank] = Math.max(nanos[rank], longest));
        });
    return nanos;
  }

  List<Seat> absentFrom(Goal goal) {
    return absent(goal).stream().mapToObj(seats::get).toList();
  }

  private BitSet absent(Goal goal) {
    return absentAt.computeIfAbsent(
        goal,
        unused -> {
          BitSet absent = new BitSet();
          Seat.on(goal.lane(), seats).stream()
              .filter(seat -> !hasArrived(seat, goal))
              .forEach(seat -> absent.set(seat.rank));
          return absent;
        });
  }

  private boolean hasArrived(Seat seat, Goal goal) {
    if (goal.lane().equals(Lane.VOTE)) {
      return seat.isVoting(votesPassed);
    }
    Trail trail = seat.trail(goal.lane());
    Pending pending = seat.pending();
    return (trail != null && trail.finished() >= goal.number())
        || (pending != null
            && pending.arrived()
            && pending.entries().stream()
                .anyMatch(
                    entry -> entry.lane().equals(goal.lane()) && entry.number() >= goal.number()));
  }

  /** Returns the goals that lack a rank, or share a waiter's group of calls with one that does. */
  Set<Goal> incomplete() {
    Set<Goal> found = new HashSet<>();
    Deque<Goal> next = new ArrayDeque<>();
    waitersAt.keySet().stream().filter(goal -> !absent(goal).isEmpty()).forEach(next::add);
    while (!next.isEmpty()) {
      Goal goal = next.remove();
      if (found.add(goal)) {
        for (Seat waiter : waitersAt.getOrDefault(goal, List.of())) {
          next.addAll(goals.getOrDefault(waiter, List.of()));
        }
      }
    }
    return found;
  }

  /**
   * Returns ranks of which each waits for the next, and the last for the first; or none. Old
   * reports cannot make a false cycle: it follows from the order of the ranks' calls alone.
   */
  List<Seat> cycle() {
    Map<Integer, BitSet> awaited = new HashMap<>();
    BitSet left = new BitSet();
    goals.forEach(
        (seat, own) -> {
          BitSet all = new BitSet();
          own.forEach(goal -> all.or(absent(goal)));
          awaited.put(seat.rank, all);
          left.set(seat.rank, isHeldUp(seat));
        });
    for (int before = -1; before != left.cardinality(); ) {
      before = left.cardinality();
      for (int rank : left.stream().toArray()) {
        left.set(rank, requireNonNull(awaited.get(rank)).intersects(left));
      }
    }
    List<Seat> path = new ArrayList<>();
    for (int rank = left.nextSetBit(0); rank >= 0; ) {
      int seen = path.indexOf(seats.get(rank));
      if (seen >= 0) {
        return path.subList(seen, path.size());
      }
      path.add(seats.get(rank));
      rank = requireNonNull(awaited.get(rank)).stream().filter(left::get).findFirst().orElseThrow();
    }
    return List.of();
  }
}
