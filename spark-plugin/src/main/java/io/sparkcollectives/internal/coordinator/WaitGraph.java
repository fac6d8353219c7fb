package io.sparkcollectives.internal.coordinator;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.protocol.CallSignature;
import io.sparkcollectives.internal.protocol.PendingCall;
import io.sparkcollectives.internal.protocol.SequenceDigest;
import io.sparkcollectives.internal.protocol.SequenceId;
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

  /** An observed wait that has shown for this long has been confirmed by later reports. */
  private static final long LASTING_NANOS = TimeUnit.SECONDS.toNanos(3);

  /** A call on a sequence, or the vote. */
  record Goal(SequenceId sequence, long number) {}

  private final List<RankState> states;

  private final Map<RankState, List<Goal>> goals = new LinkedHashMap<>();
  private final Map<Goal, List<RankState>> waitersAt = new LinkedHashMap<>();
  private final Map<Goal, BitSet> absentAt = new HashMap<>();

  WaitGraph(List<RankState> states) {
    this.states = states;

    for (RankState state : states) {
      List<Goal> own = state.nanosInWait() < LONG_NANOS ? List.of() : goalsOf(state);
      if (!own.isEmpty()) {
        goals.put(state, own);
        own.forEach(goal -> waitersAt.computeIfAbsent(goal, g -> new ArrayList<>()).add(state));
      }
    }
  }

  private List<Goal> goalsOf(RankState state) {
    PendingCall pending = state.pending();
    if (pending == null) {
      return state.activity().isVote()
          ? List.of(new Goal(SequenceId.VOTE, state.votesPassed()))
          : List.of();
    }
    return pending.watched()
        ? pending.entries().stream()
            .map(entry -> new Goal(entry.sequence(), entry.number()))
            .toList()
        : List.of();
  }

  Map<Goal, List<RankState>> waiters() {
    return waitersAt;
  }

  /** Returns whether a rank waits for other ranks or the network, and not for its own stream. */
  boolean isHeldUp(RankState state) {
    PendingCall pending = state.pending();
    // Whoever is still at the rendezvous when others wait for it has only itself to blame.
    return goals.containsKey(state)
        && (pending == null
            || (pending.arrived() && !pending.first().call().equals(CallSignature.RENDEZVOUS)));
  }

  /**
   * Returns, for each rank at which a chain of waits ends, how long others have been waiting for
   * it. The rest have 0.
   */
  long[] nanosAwaited(long now) {
    long[] nanos = new long[states.size()];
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
              .filter(rank -> !isHeldUp(states.get(rank)))
              .forEach(rank -> nanos[rank] = Math.max(nanos[rank], longest));
        });
    return nanos;
  }

  List<RankState> absentFrom(Goal goal) {
    return absent(goal).stream().mapToObj(states::get).toList();
  }

  private BitSet absent(Goal goal) {
    return absentAt.computeIfAbsent(
        goal,
        unused -> {
          BitSet absent = new BitSet();
          RankState.on(goal.sequence(), states).stream()
              .filter(state -> !hasArrived(state, goal))
              .forEach(state -> absent.set(state.rank));
          return absent;
        });
  }

  private boolean hasArrived(RankState state, Goal goal) {
    if (goal.sequence().equals(SequenceId.VOTE)) {
      return state.votesPassed() > goal.number() || state.isVoting(goal.number());
    }
    SequenceDigest digest = state.digest(goal.sequence());
    PendingCall pending = state.pending();
    return (digest != null && digest.finished() >= goal.number())
        || (pending != null
            && pending.arrived()
            && pending.entries().stream()
                .anyMatch(
                    entry ->
                        entry.sequence().equals(goal.sequence())
                            && entry.number() >= goal.number()));
  }

  /** Returns the goals that lack a rank, or share a waiter's group of calls with one that does. */
  Set<Goal> incomplete() {
    Set<Goal> found = new HashSet<>();
    Deque<Goal> next = new ArrayDeque<>();
    waitersAt.keySet().stream().filter(goal -> !absent(goal).isEmpty()).forEach(next::add);
    while (!next.isEmpty()) {
      Goal goal = next.remove();
      if (found.add(goal)) {
        for (RankState waiter : waitersAt.getOrDefault(goal, List.of())) {
          next.addAll(goals.getOrDefault(waiter, List.of()));
        }
      }
    }
    return found;
  }

  /**
   * Returns the absent ranks that count towards a cycle. The state of observed calls is up to a
   * second old, and a rank may be in several. So a rank that has issued one counts only if it has
   * long had it queued behind a call of another group.
   */
  private BitSet blockers(RankState waiter, Goal goal, boolean isOldest) {
    if (!goal.sequence().isObserved()) {
      return absent(goal);
    }
    boolean lasts = isOldest && waiter.nanosInWait() > LASTING_NANOS;
    BitSet blockers = new BitSet();
    for (RankState other : absentFrom(goal)) {
      SequenceDigest digest = other.digest(goal.sequence());
      if (digest != null && digest.coverage() != SequenceDigest.Coverage.UNKNOWN) {
        boolean isInGroup =
            goals.getOrDefault(other, List.of()).stream()
                .anyMatch(own -> own.sequence().equals(goal.sequence()));
        blockers.set(
            other.rank,
            digest.issued() < goal.number()
                || (lasts && !isInGroup && other.nanosInWait() > LASTING_NANOS));
      }
    }
    return blockers;
  }

  /**
   * Returns ranks of which each waits for the next, and the last for the first; or none. Old
   * heartbeats cannot make a false cycle: it follows from the order of the ranks' calls alone.
   */
  List<RankState> cycle() {
    Map<Integer, BitSet> awaited = new HashMap<>();
    BitSet left = new BitSet();
    goals.forEach(
        (state, own) -> {
          BitSet all = new BitSet();
          own.forEach(goal -> all.or(blockers(state, goal, goal.equals(own.get(0)))));
          awaited.put(state.rank, all);
          left.set(state.rank, isHeldUp(state));
        });
    for (int before = -1; before != left.cardinality(); ) {
      before = left.cardinality();
      for (int rank : left.stream().toArray()) {
        left.set(rank, requireNonNull(awaited.get(rank)).intersects(left));
      }
    }
    List<RankState> path = new ArrayList<>();
    for (int rank = left.nextSetBit(0); rank >= 0; ) {
      int seen = path.indexOf(states.get(rank));
      if (seen >= 0) {
        return path.subList(seen, path.size());
      }
      path.add(states.get(rank));
      rank = requireNonNull(awaited.get(rank)).stream().filter(left::get).findFirst().orElseThrow();
    }
    return List.of();
  }
}
