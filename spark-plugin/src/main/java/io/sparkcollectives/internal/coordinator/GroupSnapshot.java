package io.sparkcollectives.internal.coordinator;

import io.sparkcollectives.internal.common.Formatting;
import io.sparkcollectives.internal.protocol.CallRecord;
import io.sparkcollectives.internal.protocol.CallStats;
import io.sparkcollectives.internal.protocol.GroupSpec;
import io.sparkcollectives.internal.protocol.HeartbeatResponse;
import io.sparkcollectives.internal.protocol.PendingCall;
import io.sparkcollectives.internal.protocol.RankActivity;
import io.sparkcollectives.internal.protocol.ReportedSeries;
import io.sparkcollectives.internal.protocol.SequenceId;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * A copy of what a {@link GroupCoordinator} knows, from which a {@link GroupSummary} is worked out
 * once the coordinator's lock has been let go.
 */
record GroupSnapshot(
    GroupSpec spec,
    List<RankState> states,
    HeartbeatResponse response,
    CallStats stats,
    List<ReportedSeries> reports,
    List<FailureEvent> recoveries,
    @Nullable FailureEvent failure,
    long beganAt,
    long now) {
  /** A straggler lags by this much, and by a tenth of the group's life. Less is only noise. */
  private static final long LEAST_LAG_NANOS = TimeUnit.SECONDS.toNanos(1);

  private static final int MAX_DOING_CHARS = 200;

  GroupSummary summary() {
    long age = now - beganAt;
    long[] awaited =
        response.halted() || response.committed()
            ? new long[states.size()]
            : new WaitGraph(states).nanosAwaited(now);
    long medianWait = medianWait();
    List<RankSummary> ranks = new ArrayList<>(states.size());
    for (RankState state : states) {
      // All ranks start and end together, so the one that waits least is the one that is waited
      // for.
      long lag = medianWait - state.stats.waitNanos();
      ranks.add(
          new RankSummary(
              state.rank,
              state.location,
              state.gpu,
              Formatting.cut(doing(state), MAX_DOING_CHARS),
              state.input,
              state.stats,
              awaited[state.rank],
              lag >= Math.max(LEAST_LAG_NANOS, age / 10) ? lag : 0,
              state.hasReported() && state.isSilent(spec, now) ? now - state.lastHeartbeatAt : 0));
    }
    return new GroupSummary(spec.id(), state(), age, stats, ranks, reports, recoveries, failure);
  }

  /** Takes the higher of two middle values, so that one rank of two can be a straggler. */
  private long medianWait() {
    long[] waits = states.stream().mapToLong(state -> state.stats.waitNanos()).sorted().toArray();
    return waits[waits.length / 2];
  }

  private GroupSummary.State state() {
    if (response.committed()) {
      return GroupSummary.State.COMMITTED;
    } else if (failure != null) {
      return GroupSummary.State.FAILED;
    } else if (response.halted()) {
      return GroupSummary.State.HALTED;
    } else if (states.stream().noneMatch(state -> state.activity() == RankActivity.JOINING)) {
      return GroupSummary.State.RUNNING;
    }
    return response.epoch() == 0 ? GroupSummary.State.FORMING : GroupSummary.State.RECOVERING;
  }

  private static String doing(RankState state) {
    String summary = state.describeState(CallRecord::toString);
    PendingCall pending = state.pending();
    if (pending != null) {
      return pending.arrived() ? summary : summary + ", behind earlier work on its stream";
    }
    CallRecord last = state.lastCall();
    return last == null || last.sequence().equals(SequenceId.SETUP)
        ? summary
        : summary + " after " + last.sequence().describe(last.number());
  }
}
