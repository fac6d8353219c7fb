package io.sparkcollectives.internal.session;

import static java.util.Objects.requireNonNullElse;

import io.sparkcollectives.api.CollectiveException;
import io.sparkcollectives.api.CollectiveTimeoutException;
import io.sparkcollectives.internal.common.ChangeSignal;
import io.sparkcollectives.internal.common.DaemonThreads;
import io.sparkcollectives.internal.common.Formatting;
import io.sparkcollectives.internal.common.PauseAwareClock;
import io.sparkcollectives.internal.protocol.FailureCause;
import io.sparkcollectives.internal.protocol.GroupSpec;
import io.sparkcollectives.internal.protocol.RankFault;
import io.sparkcollectives.internal.protocol.RankLocation;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/**
 * A rank's membership of its group: its {@link RankStateMachine} under the {@link Watchdog}, and
 * the waits of its own thread. Every wait ends when the group fails, the task is killed or the
 * thread is interrupted.
 */
public final class RankSession {
  private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(10);
  private static final long SPIN_NANOS = TimeUnit.MILLISECONDS.toNanos(1);
  private static final long NAP_NANOS = TimeUnit.MICROSECONDS.toNanos(50);

  private final GroupSpec spec;
  private final TaskEnvironment task;
  private final Watchdog watchdog;
  private final ChangeSignal changes = new ChangeSignal();
  private final RankStateMachine state;
  private final TaskMonitor monitor;

  /** Joins a group: from here on the rank sends heartbeats. It must {@link #leave}. */
  public RankSession(
      GroupSpec spec, int rank, RankLocation location, TaskEnvironment task, Watchdog watchdog) {
    this.spec = spec;
    this.task = task;
    this.watchdog = watchdog;
    this.state =
        new RankStateMachine(
            spec,
            rank,
            location,
            watchdog.clock(),
            abort -> DaemonThreads.start("abort-" + rank, abort),
            () -> {
              changes.raise();
              watchdog.sendHeartbeatNow();
            });
    this.monitor = new TaskMonitor(state, task, watchdog.clock());
    watchdog.watch(monitor);
  }

  public RankStateMachine state() {
    return state;
  }

  public PauseAwareClock clock() {
    return watchdog.clock();
  }

  /** Waits for a rendezvous that does not go through the coordinator. */
  public <T> T awaitRendezvous(CompletableFuture<T> result) {
    var unused = result.whenComplete((value, error) -> changes.raise());
    awaitJoining(result::isDone);
    try {
      return result.join();
    } catch (CompletionException e) {
      throw unchecked(requireNonNullElse(e.getCause(), e));
    }
  }

  /** This is not counted as waiting: it says how quickly tasks start, not which rank is slow. */
  public void awaitJoining(BooleanSupplier done) {
    await(done, this::checkNotFailed, false);
  }

  /** Reads input, during which the rank is never late. */
  public <T> T load(Supplier<T> loader) {
    state.setLoading(true);
    try {
      return loader.get();
    } catch (Throwable e) {
      fail(e, true);
      throw e;
    } finally {
      state.setLoading(false);
    }
  }

  /** Waits for other ranks. Meanwhile the thread polls the data plane. */
  public void await(BooleanSupplier done) {
    await(done, this::checkAlive, true);
  }

  private void await(BooleanSupplier done, Runnable check, boolean counted) {
    state.setAwaited(true);
    try {
      long sliceBegan = System.nanoTime();
      while (true) {
        long seen = changes.version();
        boolean hasWork = !state.isIdle() && !state.isBroken();
        if (done.getAsBoolean()) {
          return;
        }
        noticeInterrupt();
        check.run();
        DataPlane plane = state.dataPlane().orElse(null);
        if (plane == null || !plane.poll(POLL_NANOS)) {
          // With work to do, another thread is ending its last poll.
          changes.await(seen, hasWork ? NAP_NANOS : POLL_NANOS);
        }
        // Counted in slices, so that a wait shows while it lasts.
        long now = System.nanoTime();
        if (counted && (plane == null || !plane.isBehindUserWork())) {
          state.countWait(now - sliceBegan);
        }
        sliceBegan = now;
      }
    } finally {
      state.setAwaited(false);
    }
  }

  /** Waits for work on the rank's own stream, of which the coordinator knows nothing. */
  public void awaitStream(BooleanSupplier isIdle) {
    if (isIdle.getAsBoolean()) {
      return;
    }
    long began = System.nanoTime();
    long firstTick = watchdog.clock().now();
    while (!isIdle.getAsBoolean()) {
      if (System.nanoTime() - began < SPIN_NANOS) {
        Thread.onSpinWait();
        continue;
      }
      noticeInterrupt();
      long waited = watchdog.clock().now() - firstTick;
      if (waited > spec.failureConfig().timeout().toNanos()) {
        fail(
            new CollectiveTimeoutException(
                "Work on this rank's stream did not end within %s. If it needs longer, raise"
                        .formatted(Formatting.duration(waited))
                    + " spark.collectives.timeout."));
      }
      checkAlive();
      LockSupport.parkNanos(NAP_NANOS);
    }
  }

  /** Returns once all ranks have ended the same calls without error. None may be unfinished. */
  public void commit() {
    state.voteToCommit();
    await(state::hasCommitted);
  }

  /**
   * Returns once the coordinator has compared the observed calls so far with what other ranks have
   * sent. So of ranks that all come here and disagree, the last is halted.
   */
  public void awaitObservedCallsChecked() {
    await(state.sendObservedCalls());
  }

  /** Throws if this rank has failed, or its step must run again. */
  public void checkAlive() {
    if (state.isBroken()) {
      checkNotFailed();
      FailureCause cause = state.recoveryCause();
      if (cause != null) {
        throw cause.toException();
      }
    }
  }

  /** Does {@link #checkAlive}, unless errors are to surface only in a wait. */
  public void checkAliveIfWatched() {
    if (state.isBroken()
        && (spec.failureConfig().asyncErrorHandling() || task.cancellation().isPresent())) {
      checkAlive();
    }
  }

  public void checkNotFailed() {
    Throwable error = state.takeError();
    if (error != null) {
      throw unchecked(error);
    }
  }

  private static RuntimeException unchecked(Throwable error) {
    if (error instanceof Error serious) {
      throw serious;
    }
    return error instanceof RuntimeException plain
        ? plain
        : new CollectiveException("The step failed: " + error, error);
  }

  private void noticeInterrupt() {
    if (Thread.currentThread().isInterrupted()) {
      Optional<String> cancellation = task.cancellation();
      if (cancellation.isPresent() && !state.hasFailed()) {
        awaitUninterruptibly(() -> !monitor.mayStillHearWhy());
      }
      state.failAsLost(new CollectiveException(cancellation.orElse("Its thread was interrupted.")));
    }
  }

  /** Ends the group because of an exception on this rank, unless it has ended already. */
  public void fail(Throwable error) {
    fail(error, false);
  }

  /** Ends the attempt because its input threw. Spark would retry any task for that. */
  public void failInInput(Throwable error) {
    if (task.mustFailFirst() || task.isRetryable(error, false)) {
      fail(error);
    } else {
      state.fail(RankFault.Recoverability.INPUT, error);
    }
  }

  private void fail(Throwable error, boolean whileLoading) {
    if (task.mustFailFirst()) {
      state.failUnreported(error);
    } else if (task.isRetryable(error, whileLoading)) {
      state.failAsLost(error);
    } else {
      state.fail(RankFault.Recoverability.FATAL, error);
    }
  }

  /** Returns the first cause of this rank's end, if it has failed. */
  public Optional<Throwable> error() {
    return Optional.ofNullable(state.error());
  }

  /**
   * Waits until the coordinator knows how the rank ended, aborts the data plane, and lets the
   * rank's own kernels end. All three waits have short deadlines.
   *
   * @return whether the rank's memory is no longer touched, and may be freed
   */
  public boolean leave(BooleanSupplier isDeviceIdle) {
    awaitVerdict();
    state.abort();
    awaitUninterruptibly(() -> state.isDataPlaneGone() || state.isAbortOverdue());
    monitor.check();
    watchdog.forget(monitor);
    if (!state.isDataPlaneGone()) {
      return false;
    }
    // Freeing would wait for a kernel with no deadline.
    long deadline = watchdog.clock().now() + spec.failureConfig().stopNanos();
    awaitUninterruptibly(() -> isDeviceIdle.getAsBoolean() || watchdog.clock().now() > deadline);
    if (!isDeviceIdle.getAsBoolean()) {
      task.killExecutor("a kernel of " + spec.id() + " does not end");
      return false;
    }
    return true;
  }

  /** Does the first wait of {@link #leave}. */
  public void awaitVerdict() {
    monitor.stopInterrupting();
    if (!state.isDecided()) {
      state.failAsLost(new CollectiveException("Its task ended before its output."));
    }
    state.setAwaited(true);
    awaitUninterruptibly(state::isDecided);
  }

  private void awaitUninterruptibly(BooleanSupplier done) {
    boolean interrupted = false;
    for (long seen = changes.version(); !done.getAsBoolean(); seen = changes.version()) {
      interrupted |= Thread.interrupted();
      changes.await(seen, POLL_NANOS);
      // The watchdog is gone once the executor is shutting down.
      state.tick();
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }
}
