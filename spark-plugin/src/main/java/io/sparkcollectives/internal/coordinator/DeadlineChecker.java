package io.sparkcollectives.internal.coordinator;

import static io.sparkcollectives.internal.coordinator.Coordinator.WARNING_NANOS;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toCollection;

import io.sparkcollectives.internal.common.Formatting;
import io.sparkcollectives.internal.protocol.CallSignature;
import io.sparkcollectives.internal.protocol.FailureCause;
import io.sparkcollectives.internal.protocol.GroupSpec;
import io.sparkcollectives.internal.protocol.PendingCall;
import io.sparkcollectives.internal.protocol.RankActivity;
import io.sparkcollectives.internal.protocol.SequenceId;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;

/** Tells a late rank from a stuck operation and a deadlock, and holds each to its own deadline. */
final class DeadlineChecker {

  /** NCCL shows no progress within an operation, so a large one is allowed this poor speed. */
  private static final double SLOWEST_BYTES_PER_NANO = (32 << 20) / 1e9;

  private static final int MAX_RANKS_SHOWN = 8;

  private final GroupSpec spec;
  private final List<RankState> states;
  private final Consumer<String> warn;
  private long warnedAt;

  // The calls of ranks that have all been waiting only for each other, unchanged, and since when.
  private List<PendingCall> standstill = List.of();
  private long standstillSince;

  DeadlineChecker(GroupSpec spec, List<RankState> states, Consumer<String> warn, long now) {
    this.spec = spec;
    this.states = states;
    this.warn = warn;
    this.warnedAt = now;
  }

  Optional<FailureCause> check(long now) {
    WaitGraph graph = new WaitGraph(states);
    List<PendingCall> before = standstill;
    standstill = List.of();
    if (graph.waiters().isEmpty()) {
      return Optional.empty();
    }
    List<RankState> cycle = graph.cycle();
    if (!cycle.isEmpty()) {
      return Optional.of(FailureCause.mismatch(describeCycle(cycle)));
    }
    Set<RankState> excused =
        states.stream()
            .filter(graph::isHeldUp)
            .filter(
                state -> !(state.hasObservedCalls() && state.activity() == RankActivity.COMMITTING))
            .collect(toCollection(LinkedHashSet::new));
    excused.forEach(state -> state.excusedAt = now);
    boolean hasDeadline = false;
    Set<WaitGraph.Goal> incomplete = graph.incomplete();
    for (var goal : graph.waiters().entrySet()) {
      List<RankState> waiters = goal.getValue();
      Optional<FailureCause> cause;
      if (incomplete.contains(goal.getKey())) {
        waiters.forEach(waiter -> waiter.progressAt = now);
        List<RankState> absent = graph.absentFrom(goal.getKey());
        hasDeadline |= !excused.containsAll(absent);
        cause = late(waiters, absent, now);
      } else {
        hasDeadline = true;
        cause = stuck(waiters);
      }
      if (cause.isPresent()) {
        return cause;
      }
    }
    return hasDeadline ? Optional.empty() : atStandstill(List.copyOf(excused), before, now);
  }

  /**
   * Limits waits that all lack a rank which waits too, though no cycle shows. One of a group's
   * messages may be stuck, or a rank may wait in another group than one that it has yet to report.
   */
  private Optional<FailureCause> atStandstill(
      List<RankState> waiters, List<PendingCall> before, long now) {
    standstill = waiters.stream().flatMap(state -> Stream.ofNullable(state.pending())).toList();
    standstillSince = standstill.equals(before) ? standstillSince : now;
    long nanos =
        waiters.stream().mapToLong(state -> state.lastHeartbeatAt).min().orElse(0)
            - standstillSince;
    long allowance = waiters.stream().mapToLong(this::allowance).max().orElse(0);
    if (standstill.isEmpty() || nanos < stallNanos() + allowance) {
      return Optional.empty();
    }
    String message =
        ("Ranks wait for each other, and nothing has moved for %s: %s. Check that they make their"
                + " calls in the same order, and the network between their hosts; if it is only"
                + " slow, raise spark.collectives.stallTimeout.")
            .formatted(
                Formatting.duration(nanos),
                waiters.stream()
                    .limit(MAX_RANKS_SHOWN)
                    .map(state -> state + " is at " + describeWait(state))
                    .collect(joining("; ")));
    return Optional.of(new FailureCause(FailureCause.Category.TIMEOUT, false, message));
  }

  private Optional<FailureCause> late(List<RankState> waiters, List<RankState> absent, long now) {
    RankState waiter =
        Collections.min(waiters, Comparator.comparingLong(state -> state.waitingSince));
    // Only time that both ranks' heartbeats cover counts: a silent rank is not a late one.
    ToLongFunction<RankState> lateness =
        state ->
            state.activity() == RankActivity.LOADING
                ? 0
                : Math.min(state.lastHeartbeatAt, waiter.lastHeartbeatAt)
                    - Math.max(waiter.waitingSince, state.excusedAt);
    RankState latest = absent.stream().max(Comparator.comparingLong(lateness)).orElse(null);
    long nanos = latest == null ? 0 : lateness.applyAsLong(latest);
    long timeout = spec.failureConfig().timeout().toNanos();
    boolean joining = latest != null && latest.activity() == RankActivity.JOINING;
    long limit = joining ? Math.min(timeout, stallNanos() + spec.connectNanos()) : timeout;
    PendingCall awaited = waiter.pending();
    if (awaited != null && awaited.first().sequence().equals(SequenceId.OBSERVED_SETUP)) {
      // Processes take different times to start and to import torch.
      limit += spec.connectNanos();
    } else if (awaited == null && absent.stream().allMatch(RankState::hasLeftObservedGroups)) {
      // The training is over, and under torchrun a rank may go on alone for as long as it likes.
      limit = Long.MAX_VALUE;
    }
    if (latest == null
        || (nanos < limit && (nanos < WARNING_NANOS || now - warnedAt < WARNING_NANOS))) {
      return Optional.empty();
    }
    List<RankState> late =
        absent.stream().filter(state -> lateness.applyAsLong(state) > 0).toList();
    String facts =
        "%s did not arrive within %s at %s, where %s is waiting. Rank %d %s."
            .formatted(
                RankState.describe(late),
                Formatting.duration(nanos),
                describeWait(waiter),
                waiter,
                latest.rank,
                latest.pending() != null && !latest.pending().arrived()
                    ? "has earlier work on its stream that has not ended"
                    : latest.activity().describe());
    String stacks = RankState.describeStacks(late);
    if (nanos < limit) {
      warnedAt = now;
      warn.accept(facts + stacks);
      return Optional.empty();
    }
    String fix =
        joining
            ? " See its executor's log for why it could not start its communicator."
            : " If it needs longer, raise spark.collectives.timeout.";
    return Optional.of(
        new FailureCause(FailureCause.Category.TIMEOUT, !joining, facts + fix + stacks));
  }

  private Optional<FailureCause> stuck(List<RankState> waiters) {
    long progressAt = 0;
    long lastHeartbeatAt = 0;
    long allowance = 0;
    for (RankState waiter : waiters) {
      progressAt = Math.max(progressAt, waiter.progressAt);
      lastHeartbeatAt = Math.max(lastHeartbeatAt, waiter.lastHeartbeatAt);
      allowance = Math.max(allowance, allowance(waiter));
    }
    if (lastHeartbeatAt - progressAt < stallNanos() + allowance) {
      return Optional.empty();
    }
    String message =
        ("All ranks arrived at %s, but it has not moved for %s on %s. Check the network between"
                + " these hosts; if it is only slow, raise spark.collectives.stallTimeout.")
            .formatted(
                describeWait(waiters.get(0)),
                Formatting.duration(lastHeartbeatAt - progressAt),
                RankState.describe(waiters));
    return Optional.of(new FailureCause(FailureCause.Category.TIMEOUT, false, message));
  }

  private long allowance(RankState waiter) {
    PendingCall pending = waiter.pending();
    boolean reported = waiter.heartbeat != null && waiter.heartbeat.connecting();
    if (pending == null) {
      return reported ? spec.connectNanos() : 0;
    }
    boolean connecting =
        reported
            || waiter.activity() == RankActivity.JOINING
            || pending.first().call().name().equals(CallSignature.SPLIT.name());
    return (connecting ? spec.connectNanos() : 0)
        + (long) (pending.bytes() / SLOWEST_BYTES_PER_NANO);
  }

  private long stallNanos() {
    return spec.failureConfig().stallTimeout().toNanos();
  }

  private static String describeCycle(List<RankState> cycle) {
    StringBuilder text = new StringBuilder("Ranks wait for each other in a cycle of ");
    text.append(cycle.size())
        .append(
            cycle.get(0).hasObservedCalls()
                ? ". Every rank must make the same calls in the same order."
                : ". Order the calls alike on all ranks, or use sendRecv or group.");
    for (int i = 0; i < Math.min(cycle.size(), MAX_RANKS_SHOWN); i++) {
      text.append(
          "\n  %s waits for rank %d at %s"
              .formatted(
                  cycle.get(i),
                  cycle.get((i + 1) % cycle.size()).rank,
                  describeWait(cycle.get(i))));
    }
    return text.toString();
  }

  private static String describeWait(RankState waiter) {
    PendingCall pending = waiter.pending();
    if (pending != null) {
      return pending.first().toString();
    }
    return waiter.activity() == RankActivity.COMMITTING
        ? "the end of the stage"
        : "the end of a withRecovery step";
  }
}
