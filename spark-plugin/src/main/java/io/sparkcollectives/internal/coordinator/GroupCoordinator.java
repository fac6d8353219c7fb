package io.sparkcollectives.internal.coordinator;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.common.Backoff;
import io.sparkcollectives.internal.common.Formatting;
import io.sparkcollectives.internal.protocol.CallRecord;
import io.sparkcollectives.internal.protocol.CallStats;
import io.sparkcollectives.internal.protocol.FailureCause;
import io.sparkcollectives.internal.protocol.GroupSpec;
import io.sparkcollectives.internal.protocol.Heartbeat;
import io.sparkcollectives.internal.protocol.HeartbeatResponse;
import io.sparkcollectives.internal.protocol.LinkProbeRequest;
import io.sparkcollectives.internal.protocol.PendingCall;
import io.sparkcollectives.internal.protocol.RankActivity;
import io.sparkcollectives.internal.protocol.RankFault;
import io.sparkcollectives.internal.protocol.RankLocation;
import io.sparkcollectives.internal.protocol.SequenceDigest;
import io.sparkcollectives.internal.protocol.SequenceId;
import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The coordinator's side of the protocol, for one group. Every fault goes through a {@link
 * HaltInProgress}.
 */
final class GroupCoordinator {
  /** Before its first heartbeat, a task may still be fetching jars. */
  private static final long LAUNCH_NANOS = TimeUnit.SECONDS.toNanos(30);

  /** The wait before an early voter is blamed, so that all who do the same are named with it. */
  private static final long SLOW_VOTE_NANOS = TimeUnit.SECONDS.toNanos(1);

  private static final int MAX_RECOVERIES_KEPT = 10;

  private final GroupSpec spec;
  private final GroupReports reports = new GroupReports();
  private final CoordinatorListener listener;
  private final List<RankState> states;
  private final DeadlineChecker deadlines;
  private final StartupChecker startup;
  private final long beganAt;

  private long revision;
  private int epoch;
  private long votesPassed;
  private int recoveriesInARow;
  private @Nullable FailureCause recovery;
  private @Nullable FailureCause failure;
  private boolean committed;
  private final BitSet gone = new BitSet();

  // What is kept only to be shown.
  private final Deque<FailureEvent> recoveries = new ArrayDeque<>();
  private @Nullable FailureEvent ending;

  // What belongs to the current epoch.
  private final Map<SequenceId, SequenceDigest> longestDigests = new HashMap<>();
  private final SortedMap<Integer, byte[]> bootstrapInfos = new TreeMap<>();
  private final BitSet voters = new BitSet();
  private @Nullable HaltInProgress halt;
  private @Nullable LinkProbe probe;

  /** Whether a rank has failed or gone, after which no probe is waited for. */
  private boolean rankFailed;

  /** The ranks of a rebuilt group do not get each other's addresses before this. */
  private long connectAt;

  GroupCoordinator(GroupSpec spec, CoordinatorListener listener, long now) {
    this.spec = spec;
    this.listener = listener;
    this.beganAt = now;
    this.states =
        IntStream.range(0, spec.size()).mapToObj(rank -> new RankState(rank, now)).toList();
    this.deadlines = new DeadlineChecker(spec, states, text -> listener.late(spec.id(), text), now);
    this.startup = new StartupChecker(spec, states, text -> listener.late(spec.id(), text), now);
    this.connectAt = now;
  }

  void place(int rank, RankLocation location) {
    if (rank < states.size() && !states.get(rank).hasReported()) {
      states.get(rank).location = location;
    }
  }

  boolean hasEnded() {
    return committed || failure != null;
  }

  HeartbeatResponse response() {
    return response(false, null);
  }

  HeartbeatResponse responseTo(Heartbeat heartbeat, long now) {
    return response(
        heartbeat.bootstrapInfo() != null && now >= connectAt,
        probe == null || hasEnded() ? null : probe.requestFor(heartbeat.rank()));
  }

  private HeartbeatResponse response(
      boolean withBootstrapInfos, @Nullable LinkProbeRequest linkProbe) {
    return new HeartbeatResponse(
        revision,
        epoch,
        votesPassed,
        committed,
        halt != null,
        recovery,
        failure,
        withBootstrapInfos && bootstrapInfos.size() == states.size()
            ? List.copyOf(bootstrapInfos.values())
            : List.of(),
        linkProbe);
  }

  CallStats stats() {
    return states.stream()
        .map(state -> state.stats)
        .reduce(CallStats.NONE, CallStats::plus)
        .withRecoveries(epoch);
  }

  GroupSnapshot snapshot(long now) {
    return new GroupSnapshot(
        spec,
        states.stream().map(RankState::copy).toList(),
        response(),
        stats(),
        reports.all(),
        List.copyOf(recoveries),
        ending,
        beganAt,
        now);
  }

  List<String> newLinesOf(Heartbeat heartbeat) {
    return states.get(heartbeat.rank()).takeNew(heartbeat.output());
  }

  void onHeartbeat(Heartbeat heartbeat, long now) {
    RankState state = states.get(heartbeat.rank());
    if (!state.onHeartbeat(heartbeat, now)) {
      return;
    }
    heartbeat.reports().forEach(reports::put);
    boolean current = heartbeat.epoch() == epoch;
    if (current) {
      state.accept(heartbeat, now);
      if (heartbeat.votesPassed() > votesPassed) {
        votesPassed = heartbeat.votesPassed();
        recoveriesInARow = 0;
      }
    }
    RankFault fault = heartbeat.fault();
    if (fault != null && (current || fault.kind() != RankFault.Recoverability.TRANSPORT)) {
      onFault(state, fault, now);
    }
    if (current) {
      onState(state, heartbeat, now);
    }
    settleIfHalted(now);
  }

  private void onFault(RankState state, RankFault fault, long now) {
    PendingCall pending = state.pending();
    String message =
        state
            + " failed"
            + (pending == null ? "" : " in " + pending.first())
            + ": "
            + fault.message();
    HaltInProgress.Reason haltReason =
        switch (fault.kind()) {
          case TRANSPORT ->
              HaltInProgress.Reason.of(
                  new FailureCause(FailureCause.Category.TRANSPORT, false, message));
          case FATAL ->
              new HaltInProgress.Reason(
                  new FailureCause(FailureCause.Category.PEER_FAILED, true, message), fault, false);
          case INPUT -> new HaltInProgress.Reason(FailureCause.lost(message), fault, false);
          case LOST -> HaltInProgress.Reason.ending(FailureCause.lost(message));
        };
    halt(haltReason, now);
  }

  private void onState(RankState state, Heartbeat heartbeat, long now) {
    if (halt != null) {
      if (heartbeat.halted()) {
        halt.confirm(state);
      }
      if (probe != null && heartbeat.linkProbe() != null) {
        probe.onReport(state.rank, heartbeat.linkProbe());
      }
    } else if (heartbeat.unrecoverable() && recovery != null) {
      halt(HaltInProgress.unrecoverable(recovery, state), now);
    } else if (conflictsWithOthers(heartbeat)) {
      halt(HaltInProgress.Reason.of(FailureCause.mismatch("Ranks disagree on their calls.")), now);
    } else if (heartbeat.bootstrapInfo() != null) {
      bootstrapInfos.put(state.rank, heartbeat.bootstrapInfo());
    } else if (heartbeat.activity() == RankActivity.COMMITTING) {
      voters.set(state.rank);
      if (voters.cardinality() == states.size()) {
        commit(now);
      }
    }
  }

  private boolean conflictsWithOthers(Heartbeat heartbeat) {
    for (SequenceDigest digest : heartbeat.digests()) {
      SequenceDigest longest = longestDigests.getOrDefault(digest.sequence(), digest);
      boolean endedEarly =
          digest.coverage() == SequenceDigest.Coverage.CLOSED && digest.issued() < longest.issued();
      if (endedEarly || digest.firstConflictWith(longest) > 0) {
        return true;
      }
      if (digest.issued() >= longest.issued()) {
        longestDigests.put(digest.sequence(), digest);
      }
    }
    return false;
  }

  private void commit(long now) {
    Optional<FailureCause> mismatch = MismatchDetector.find(states, votesPassed);
    if (mismatch.isPresent()) {
      halt(HaltInProgress.Reason.of(mismatch.get()), now);
      return;
    }
    revision++;
    committed = true;
  }

  void tick(long now) {
    long stall = spec.failureConfig().stallTimeout().toNanos();
    List<RankState> silent =
        states.stream()
            .filter(
                state ->
                    now - state.lastHeartbeatAt > stall + (state.hasReported() ? 0 : LAUNCH_NANOS))
            .filter(state -> !gone.get(state.rank))
            .toList();
    if (!silent.isEmpty()) {
      giveUpSilent(silent, now);
    } else if (halt == null) {
      boolean voteDrags =
          states.stream()
              .anyMatch(
                  state -> state.isVoting(votesPassed) && state.nanosInWait() > SLOW_VOTE_NANOS);
      (voteDrags ? MismatchDetector.find(states, votesPassed) : Optional.<FailureCause>empty())
          .or(() -> deadlines.check(now))
          .ifPresent(cause -> halt(HaltInProgress.Reason.of(cause), now));
      if (halt == null) {
        startup.check(now).ifPresent(cause -> end(cause, now));
      }
    }
    settleIfHalted(now);
  }

  private void giveUpSilent(List<RankState> silent, long now) {
    RankState first = silent.get(0);
    String silence = Formatting.duration(now - first.lastHeartbeatAt);
    if (isCutOffFromAll(now)) {
      giveUp(
          states,
          ("sent no heartbeat for %s. As all hosts fell silent at once, look at the driver's"
                  + " network, or raise spark.collectives.stallTimeout.")
              .formatted(silence),
          now);
      return;
    }
    String explanation =
        first.hasReported()
            ? "sent no heartbeat for %s: the process is frozen or cut off. If it only pauses to"
                + " collect garbage, raise spark.collectives.stallTimeout."
            : "did not start within %s of the others: its executor is frozen, cut off, or slow to"
                + " fetch the application's files. For the last, raise"
                + " spark.collectives.stallTimeout.";
    giveUp(silent, explanation.formatted(silence), now);
    executorsOf(silent.stream().filter(RankState::hasReported)).forEach(listener::silent);
    executorsOf(silent.stream().filter(state -> !state.hasReported()))
        .forEach(listener::didNotStart);
  }

  /**
   * The fault is then more likely the driver's own, and to kill the executors would not mend it.
   */
  private boolean isCutOffFromAll(long now) {
    long halfStall = spec.failureConfig().stallTimeout().toNanos() / 2;
    return states.stream()
            .allMatch(state -> state.hasReported() && now - state.lastHeartbeatAt > halfStall)
        && gone.isEmpty()
        && states.stream().map(state -> requireNonNull(state.location).host()).distinct().count()
            > 1;
  }

  private static Stream<String> executorsOf(Stream<RankState> ranks) {
    return ranks
        .flatMap(state -> Stream.ofNullable(state.location))
        .map(RankLocation::executor)
        .distinct();
  }

  /** Ends the group if any of its ranks is among those that Spark has given up. */
  void lose(Predicate<RankState> isLost, String reason, long now) {
    List<RankState> lost = states.stream().filter(isLost).toList();
    if (!lost.isEmpty()) {
      giveUp(lost, "was lost: " + reason, now);
      settleIfHalted(now);
    }
  }

  private void giveUp(List<RankState> lost, String explanation, long now) {
    FailureCause cause = FailureCause.lost(RankState.describe(lost) + " " + explanation);
    CallRecord call = lost.get(0).lastCall();
    if (call != null) {
      cause = cause.adding("Its last known call was " + call + ".");
    }
    HaltInProgress current = halt(HaltInProgress.Reason.ending(cause), now);
    for (RankState state : lost) {
      gone.set(state.rank);
      current.confirm(state);
    }
  }

  /** Ends the attempt, unless it is already ending for another reason. */
  void end(FailureCause cause, long now) {
    halt(HaltInProgress.Reason.ending(cause), now);
  }

  private HaltInProgress halt(HaltInProgress.Reason haltReason, long now) {
    if (halt == null) {
      halt = new HaltInProgress(spec, states, haltReason, now);
      revision++;
    }
    rankFailed |= haltReason.cause().kind() == FailureCause.Category.PEER_FAILED;
    halt.add(haltReason, now);
    return halt;
  }

  private void settleIfHalted(long now) {
    if (halt == null || !halt.isComplete(now) || isProbing(now)) {
      return;
    }
    HaltInProgress.Reason haltReason =
        halt.settle(votesPassed, recoveriesInARow, spec.failureConfig().maxRecoveries());
    if (haltReason.suspectsLinks() && halt.isConfirmedByAll() && !rankFailed) {
      if (probe == null) {
        probe = new LinkProbe(spec, states, now);
      }
      if (isProbing(now)) {
        return;
      }
      Optional<LinkProbeResult> links = probe.result();
      links.ifPresent(listener::linksProbed);
      haltReason = links.map(LinkProbeResult::describe).map(haltReason::adding).orElse(haltReason);
    }
    if (haltReason.cause().kind() == FailureCause.Category.MISMATCH) {
      haltReason = haltReason.appending(RankState.describeStacks(states));
    }
    decide(haltReason, now);
  }

  private boolean isProbing(long now) {
    return probe != null && !rankFailed && !probe.isOver(now);
  }

  private void decide(HaltInProgress.Reason haltReason, long now) {
    String flightTable = FlightRecordTable.of(states, spec, now);
    FailureEvent incident =
        FailureEvent.of(now - beganAt, haltReason.cause(), flightTable, haltReason.thrown());
    revision++;
    if (haltReason.recoverable()) {
      recoveries.add(incident);
      if (recoveries.size() > MAX_RECOVERIES_KEPT) {
        recoveries.remove();
      }
      beginEpoch(haltReason.cause(), now);
      listener.recovering(spec.id(), haltReason.cause(), flightTable);
    } else {
      ending = incident;
      failure = haltReason.cause();
      listener.failed(spec.id(), failure, haltReason.thrown(), flightTable);
    }
  }

  private void beginEpoch(FailureCause reason, long now) {
    epoch++;
    recoveriesInARow++;
    // No pause is longer than stallTimeout, so the rendezvous is not taken to be stuck.
    long pause = Backoff.after(recoveriesInARow, spec.failureConfig().stallTimeout().toNanos());
    connectAt = Math.max(now, connectAt + pause);
    recovery = reason;
    halt = null;
    probe = null;
    longestDigests.clear();
    bootstrapInfos.clear();
    voters.clear();
    states.forEach(RankState::forgetEpoch);
  }
}
