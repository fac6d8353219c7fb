package io.sparkcollectives.internal.coordinator;

import static java.util.Objects.requireNonNullElse;

import io.sparkcollectives.internal.protocol.CallSignature;
import io.sparkcollectives.internal.protocol.CallSite;
import io.sparkcollectives.internal.protocol.FailureCause;
import io.sparkcollectives.internal.protocol.RankActivity;
import io.sparkcollectives.internal.protocol.SequenceDigest;
import io.sparkcollectives.internal.protocol.SequenceId;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.stream.Collectors;

/** Finds where the ranks' calls differ, from their heartbeats. */
final class MismatchDetector {
  private static final String SAME_CALLS =
      "Every rank must make the same calls in the same order, even one with no rows.";
  private static final int MAX_SIDES = 6;

  private final List<RankState> states;
  private final long votesPassed;
  private final List<RankState> voters;
  private final Map<SequenceId, RankState> leaders = new LinkedHashMap<>();

  private MismatchDetector(List<RankState> states, long votesPassed) {
    this.states = states;
    this.votesPassed = votesPassed;
    this.voters = states.stream().filter(state -> state.isVoting(votesPassed)).toList();
    for (RankState state : states) {
      for (SequenceDigest digest : state.digests()) {
        leaders.merge(
            digest.sequence(),
            state,
            (leader, next) -> digest.issued() > issued(leader, digest.sequence()) ? next : leader);
      }
    }
  }

  /** If all ranks are voting and this finds nothing, all have made the same calls. */
  static Optional<FailureCause> find(List<RankState> states, long votesPassed) {
    MismatchDetector search = new MismatchDetector(states, votesPassed);
    return search
        .onAnySequence(search::differentCalls)
        .or(() -> search.onAnySequence(search::missingCalls))
        .or(search::differentVotes)
        .map(FailureCause::mismatch);
  }

  private Optional<String> onAnySequence(
      BiFunction<SequenceId, RankState, Optional<String>> check) {
    return leaders.entrySet().stream()
        .flatMap(leader -> check.apply(leader.getKey(), leader.getValue()).stream())
        .findFirst();
  }

  private static SequenceDigest digest(RankState state, SequenceId sequence) {
    return requireNonNullElse(
        state.digest(sequence),
        new SequenceDigest(sequence, 0, List.of(), SequenceDigest.Coverage.OPEN));
  }

  private static long issued(RankState state, SequenceId sequence) {
    return digest(state, sequence).issued();
  }

  private Optional<String> differentCalls(SequenceId sequence, RankState leader) {
    List<RankState> members = RankState.on(sequence, states);
    return members.stream()
        .map(state -> digest(state, sequence).firstConflictWith(digest(leader, sequence)))
        .filter(number -> number > 0)
        .min(Long::compare)
        .map(number -> describeSides(sequence, number, members));
  }

  private record Side(CallSignature call, List<RankState> states) {}

  private static String describeSides(SequenceId sequence, long number, List<RankState> members) {
    Map<CallSignature, Side> byCall = new LinkedHashMap<>();
    for (RankState state : members) {
      digest(state, sequence)
          .callAt(number)
          .map(call -> byCall.computeIfAbsent(call, c -> new Side(call, new ArrayList<>())))
          .ifPresent(side -> side.states().add(state));
    }
    // Ranks may make the same call from different places.
    List<Side> sides = List.copyOf(byCall.values());
    Optional<Side> other =
        sides.stream()
            .filter(side -> side.call().hash(sequence) != sides.get(0).call().hash(sequence))
            .findFirst();
    if (other.isEmpty()) {
      return "Ranks disagree on a call at or before %s, too long ago for the flight recorder. %s"
          .formatted(sequence.describe(number), SAME_CALLS);
    }
    StringBuilder text = new StringBuilder("Ranks disagree on " + sequence.describe(number) + ": ");
    text.append(contrast(sequence, sides.get(0), other.get())).append(". ").append(SAME_CALLS);
    for (Side side : sides.subList(0, Math.min(sides.size(), MAX_SIDES))) {
      text.append("\n  ")
          .append(side.call())
          .append(" on ")
          .append(RankState.describe(side.states()));
    }
    return text.toString();
  }

  private static String contrast(SequenceId sequence, Side one, Side other) {
    CallSignature a = one.call();
    CallSignature b = other.call();
    String first = "rank " + one.states().get(0).rank;
    String second = ", rank " + other.states().get(0).rank;
    if (!sequence.isPair() && !(a.name().equals(b.name()) && a.helper().equals(b.helper()))) {
      return first + " called " + nameOf(a) + second + " called " + nameOf(b);
    } else if (a.type() != b.type()) {
      return first + " passed " + a.type() + second + " passed " + b.type();
    } else if (a.count() != b.count() && Math.min(a.count(), b.count()) != CallSignature.ANY) {
      return first + " passed " + a.count() + " elements" + second + " passed " + b.count();
    } else if (a.op() != b.op()) {
      return first + " passed " + a.op() + second + " passed " + b.op();
    } else if (a.root() != b.root()) {
      return first + " passed root " + a.root() + second + " passed root " + b.root();
    }
    return first + " called " + a + second + " called " + b;
  }

  private static String nameOf(CallSignature call) {
    CallSite site = call.site();
    return site == null ? call.name() : site.toString();
  }

  /** A voter makes no more calls, so it is already too late for one that another rank has made. */
  private Optional<String> missingCalls(SequenceId sequence, RankState leader) {
    if (voters.isEmpty() && !sequence.isObserved()) {
      return Optional.empty();
    }
    List<RankState> behind =
        RankState.on(sequence, states).stream()
            .filter(
                state ->
                    hasEnded(state, sequence) && issued(state, sequence) < issued(leader, sequence))
            .toList();
    if (behind.isEmpty()) {
      return Optional.empty();
    }
    long number = issued(behind.get(0), sequence) + 1;
    return Optional.of(
        "%s %s without %s%s, which %s has called. %s"
            .formatted(
                RankState.describe(behind),
                behind.get(0).activity() == RankActivity.COMMITTING
                    ? "returned"
                    : sequence.isObserved()
                        ? "destroyed its process group"
                        : "ended a withRecovery step",
                sequence.describe(number),
                digest(leader, sequence).callAt(number).map(call -> ", " + call).orElse(""),
                leader,
                SAME_CALLS));
  }

  /** Other threads may go on with an observed sequence while the rank votes for a checkpoint. */
  private boolean hasEnded(RankState state, SequenceId sequence) {
    if (sequence.isObserved() && state.digest(sequence) == null) {
      return false;
    }
    return switch (digest(state, sequence).coverage()) {
      case OPEN ->
          state.isVoting(votesPassed)
              && (!sequence.isObserved() || state.activity() == RankActivity.COMMITTING);
      case CLOSED -> true;
      case UNKNOWN -> false;
    };
  }

  private Optional<String> differentVotes() {
    Map<Boolean, List<RankState>> returned =
        voters.stream()
            .collect(
                Collectors.partitioningBy(state -> state.activity() == RankActivity.COMMITTING));
    List<RankState> gone = returned.getOrDefault(true, List.of());
    List<RankState> stepping = returned.getOrDefault(false, List.of());
    return gone.isEmpty() || stepping.isEmpty()
        ? Optional.empty()
        : Optional.of(
            "%s returned without the withRecovery step that %s ran. %s"
                .formatted(RankState.describe(gone), RankState.describe(stepping), SAME_CALLS));
  }
}
