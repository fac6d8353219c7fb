package io.sparkcollectives.internal.session;

import io.sparkcollectives.api.CollectiveException;
import io.sparkcollectives.internal.common.Formatting;
import io.sparkcollectives.internal.common.PauseAwareClock;
import io.sparkcollectives.internal.protocol.GroupSpec;
import java.util.Optional;
import java.util.concurrent.TimeUnit;

/** What the watchdog does for one rank, even while the rank's own thread is busy or stuck. */
final class TaskMonitor {
  /** Most ranks meet a failure in their next call. Only the others are interrupted. */
  private static final long INTERRUPT_NANOS = TimeUnit.MILLISECONDS.toNanos(200);

  private static final long VERDICT_NANOS = TimeUnit.SECONDS.toNanos(1);

  final GroupSpec spec;
  final RankStateMachine state;
  private final TaskEnvironment task;
  private final PauseAwareClock clock;
  private final Thread owner = Thread.currentThread();
  private long failedAt = -1;
  private long cancelledAt = -1;
  private boolean interrupted;
  private boolean leaving;
  private boolean executorKilled;

  TaskMonitor(RankStateMachine state, TaskEnvironment task, PauseAwareClock clock) {
    this.spec = state.spec();
    this.state = state;
    this.task = task;
    this.clock = clock;
  }

  synchronized void check() {
    Optional<String> cancellation = task.cancellation();
    if (cancellation.isPresent() && failedAt < 0 && !mayStillHearWhy()) {
      state.failAsLost(new CollectiveException(cancellation.get()));
    }
    state.tick();
    if (state.isAbortOverdue()) {
      killExecutor("aborting a communicator of " + spec.id() + " did not return");
    }
    // A rank that is stuck in its input would never come to a wait.
    boolean watched =
        spec.failureConfig().asyncErrorHandling()
            || cancellation.isPresent()
            || state.input().isOpen();
    if (watched && !leaving && state.hasFailed()) {
      stopOwner();
    }
  }

  /**
   * Spark kills a rank when a peer has failed, which may be before the rank has heard the cause.
   */
  synchronized boolean mayStillHearWhy() {
    long now = clock.now();
    cancelledAt = cancelledAt < 0 ? now : cancelledAt;
    return state.isAwaitingVerdict() && now - cancelledAt < VERDICT_NANOS;
  }

  private void stopOwner() {
    long now = clock.now();
    failedAt = failedAt < 0 ? now : failedAt;
    if (!interrupted && now - failedAt > INTERRUPT_NANOS) {
      interrupted = true;
      owner.interrupt();
    }
    if (now - failedAt > spec.failureConfig().stopNanos()) {
      killExecutor(
          "a task of %s still runs %s after its group failed"
              .formatted(spec.id(), Formatting.duration(now - failedAt)));
    }
  }

  private void killExecutor(String reason) {
    if (!executorKilled) {
      executorKilled = true;
      task.killExecutor(reason);
    }
  }

  /** Called by the rank's thread, which goes on to other work. */
  @SuppressWarnings("ReferenceEquality")
  synchronized void stopInterrupting() {
    leaving = true;
    if (interrupted && Thread.currentThread() == owner) {
      Thread.interrupted();
    }
  }
}
