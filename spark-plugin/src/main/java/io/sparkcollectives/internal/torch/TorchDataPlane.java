package io.sparkcollectives.internal.torch;

import static java.util.Objects.requireNonNullElse;

import io.sparkcollectives.internal.common.PauseAwareClock;
import io.sparkcollectives.internal.protocol.CallRecord;
import io.sparkcollectives.internal.protocol.CallSignature;
import io.sparkcollectives.internal.protocol.CallStats;
import io.sparkcollectives.internal.protocol.FlightRecorder;
import io.sparkcollectives.internal.protocol.SequenceDigest.Coverage;
import io.sparkcollectives.internal.protocol.SequenceId;
import io.sparkcollectives.internal.session.DataPlane;
import io.sparkcollectives.internal.session.RankStateMachine;
import io.sparkcollectives.internal.torch.BackendCalls.Unfinished;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * torch's process groups, as the agent reports them. Nothing here is in a call's way, and to abort
 * is to kill the process. The rank's state machine guards it.
 */
final class TorchDataPlane implements DataPlane {
  private static final CallSignature INIT = CallSignature.named("init_process_group");

  /** How long a halt waits for the agent's last report. It is well within the halt's deadline. */
  private static final long LAST_REPORT_NANOS = TimeUnit.MILLISECONDS.toNanos(600);

  private final RankStateMachine state;
  private final PauseAwareClock clock;
  private final Runnable kill;
  private final Map<String, BackendCalls> backends = new TreeMap<>();
  private long inits;

  /** The call in which the rank is meeting its peers, of which torch has no record. */
  private @Nullable CallRecord connecting;

  private String stack = "";
  private boolean quiet;
  private volatile boolean silent;
  private volatile boolean idle = true;
  private volatile long haltedAt = -1;
  private volatile boolean complete;

  /** {@code kill} returns once the process is gone. */
  TorchDataPlane(RankStateMachine state, PauseAwareClock clock, Runnable kill) {
    this.state = state;
    this.clock = clock;
    this.kill = kill;
    state.recordObserved(recorder -> recorder.mark(SequenceId.OBSERVED_SETUP, Coverage.OPEN));
  }

  /** Returns whether the halt waits for a report. */
  boolean needsLastReport() {
    return haltedAt >= 0 && !complete;
  }

  /** Takes a report. It is the last that counts if the agent made it after hearing of the halt. */
  void accept(AgentReport report, boolean afterHalt) {
    update(
        recorder -> {
          List<CallRecord> before = recorder.recent();
          while (inits < report.initsBegun()) {
            var unused = recorder.record(SequenceId.OBSERVED_SETUP, ++inits, INIT);
          }
          for (AgentReport.Group group : report.groups()) {
            group.backends().forEach(name -> backend(name).join(group, recorder));
          }
          report
              .traces()
              .forEach(
                  (name, trace) ->
                      count(
                          backend(name)
                              .read(
                                  requireNonNullElse(trace.entries(), List.of()),
                                  report,
                                  recorder)));
          Coverage coverage = report.failing() ? Coverage.UNKNOWN : Coverage.CLOSED;
          for (BackendCalls backend : backends.values()) {
            count(backend.leave(report.destroying(), coverage, recorder));
          }
          connecting =
              report.initsEnded() < inits
                  ? new CallRecord(SequenceId.OBSERVED_SETUP, inits, INIT)
                  : Optional.ofNullable(report.connecting())
                      .flatMap(call -> backend("nccl").asFirst(call))
                      .orElse(null);
          stack = report.stack();
          quiet = before.equals(recorder.recent());
          complete |= afterHalt;
        });
  }

  /** Notes that the calls from now on are unknown. */
  void loseTrack() {
    update(
        recorder -> {
          for (BackendCalls backend : backends.values()) {
            var unused = backend.leave(backend.groups(), Coverage.UNKNOWN, recorder);
          }
        });
  }

  void onAgentGone() {
    loseTrack();
    update(
        recorder -> {
          recorder.mark(SequenceId.OBSERVED_SETUP, Coverage.UNKNOWN);
          connecting = null;
          stack = "";
          complete = true;
        });
  }

  /** A process that does not answer is the cause of any wait, whatever it last reported. */
  void setSilent(boolean value) {
    silent = value;
  }

  private void update(Consumer<FlightRecorder> change) {
    state.recordObserved(
        recorder -> {
          change.accept(recorder);
          idle = unfinished().filter(Unfinished::awaited).allMatch(Unfinished::completed);
        });
  }

  private BackendCalls backend(String name) {
    return backends.computeIfAbsent(name, BackendCalls::new);
  }

  private void count(CallStats ended) {
    state.countCalls((int) ended.operations(), ended.bytes());
    state.countWait(ended.waitNanos());
  }

  private Stream<Unfinished> unfinished() {
    return backends.values().stream()
        .flatMap(backend -> backend.unfinished().stream())
        .sorted(Comparator.comparingLong(Unfinished::createdAt));
  }

  /**
   * Groups run side by side, so the rank is in the oldest call of each. But while the oldest of all
   * queues behind a kernel, the rank waits for nobody.
   */
  @Override
  public CallProgress progress() {
    if (connecting != null && unfinished().noneMatch(Unfinished::awaited)) {
      return new CallProgress(List.of(List.of(connecting)), !silent, true, 0, 0);
    }
    List<Unfinished> awaited = unfinished().filter(Unfinished::awaited).toList();
    if (awaited.isEmpty()) {
      return CallProgress.NONE;
    }
    Map<SequenceId, Unfinished> oldest = new LinkedHashMap<>();
    awaited.forEach(each -> oldest.putIfAbsent(each.call().sequence(), each));
    Unfinished first = awaited.get(0);
    List<Unfinished> running =
        first.started()
            ? oldest.values().stream().filter(Unfinished::started).toList()
            : List.of(first);
    List<List<CallRecord>> calls = new ArrayList<>();
    calls.add(running.stream().map(Unfinished::call).toList());
    awaited.stream()
        .filter(each -> !running.contains(each))
        .forEach(each -> calls.add(List.of(each.call())));
    return new CallProgress(
        calls,
        first.started() && !silent,
        running.stream().anyMatch(each -> each.call().number() == 1),
        running.stream().mapToLong(Unfinished::bytes).sum(),
        0);
  }

  @Override
  public boolean isIdle() {
    return idle;
  }

  @Override
  public boolean isBehindUserWork() {
    return false;
  }

  @Override
  public boolean poll(long maxWaitNanos) {
    return false;
  }

  @Override
  public void halt() {
    haltedAt = haltedAt < 0 ? clock.now() : haltedAt;
  }

  @Override
  public boolean hasHalted() {
    return complete || (haltedAt >= 0 && clock.now() - haltedAt > LAST_REPORT_NANOS);
  }

  /** A rank that keeps making calls is not waited for, so its heartbeats are spared the text. */
  @Override
  public String stack() {
    return (quiet || haltedAt >= 0) && !silent ? stack : "";
  }

  @Override
  public void abort(boolean committed) {
    kill.run();
  }
}
