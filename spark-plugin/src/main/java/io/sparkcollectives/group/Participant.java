package io.sparkcollectives.group;

import static java.util.Objects.requireNonNullElse;

import io.sparkcollectives.api.CollectiveException;
import io.sparkcollectives.api.CollectiveTimeoutException;
import io.sparkcollectives.transport.Operation;
import io.sparkcollectives.transport.Team;
import io.sparkcollectives.transport.Transport;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A {@link Member} as the rank's own thread uses it, with calls that wait. Every wait ends when the
 * group fails, the task is killed or the thread is interrupted.
 */
public final class Participant {
  private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(10);
  private static final long SPIN_NANOS = TimeUnit.MILLISECONDS.toNanos(1);
  private static final long NAP_NANOS = TimeUnit.MICROSECONDS.toNanos(50);

  /** Past this many unfinished calls, starting another waits for the oldest. */
  private static final int MAX_UNFINISHED = 4096;

  private final Charter charter;
  private final int rank;
  private final Host host;
  private final Watchdog watchdog;
  private final Signal changes = new Signal();
  private final Member member;
  private final ProgressThread progress;
  private final Supervisor supervisor;
  private @Nullable Transfer newest;

  /** Joins a group: from here on the rank sends heartbeats. It must {@link #leave}. */
  public Participant(
      Charter charter,
      int rank,
      Identity identity,
      Transport.Factory transports,
      Host host,
      Watchdog watchdog) {
    this.charter = charter;
    this.rank = rank;
    this.host = host;
    this.watchdog = watchdog;
    this.member =
        new Member(
            charter,
            rank,
            identity,
            transports,
            watchdog.clock(),
            abort -> Threads.start("abort-" + rank, abort),
            () -> {
              changes.raise();
              watchdog.reportNow();
            });
    this.progress = new ProgressThread(member, rank);
    this.supervisor = new Supervisor(charter, member, host, watchdog.clock());
    watchdog.watch(supervisor);
  }

  public Charter charter() {
    return charter;
  }

  public int rank() {
    return rank;
  }

  public int recoveries() {
    return member.epoch();
  }

  public Usage usage() {
    return member.usage();
  }

  /** Tells the coordinator which GPU the rank has taken. */
  public void setGpu(String name) {
    member.setGpu(name);
  }

  /** Connects the group, whose ranks share their cards by means of their own. */
  public void form(Function<byte[], CompletableFuture<List<byte[]>>> rendezvous) {
    CompletableFuture<List<byte[]>> cards = rendezvous.apply(member.open(false));
    try {
      var unused = cards.whenComplete((all, error) -> changes.raise());
      awaitForming(cards::isDone, this::checkAlive);
      member.connect(cards.join());
    } catch (CompletionException e) {
      throw unchecked(requireNonNullElse(e.getCause(), e));
    }
    awaitForming(member::tryForm, this::checkAlive);
  }

  /** Connects the group, with the coordinator sharing the cards. */
  public void form() {
    member.open(true);
    awaitForming(member::tryForm, this::checkAlive);
  }

  /** Reads input, during which the rank is never late. */
  public <T> T load(Supplier<T> loader) {
    member.setLoading(true);
    try {
      return loader.get();
    } catch (Throwable e) {
      fail(e, true);
      throw e;
    } finally {
      member.setLoading(false);
    }
  }

  /** Runs a transfer to its end. */
  public void run(Transfer transfer) {
    submit(transfer);
    await(transfer);
  }

  /** Starts a transfer, and waits for it only if {@code blockingWait} is set. */
  public void start(Transfer transfer) {
    if (charter.limits().blockingWait()) {
      run(transfer);
      return;
    }
    submit(transfer);
    member.advance(0);
    if (member.unfinished() > MAX_UNFINISHED) {
      await(() -> member.unfinished() <= MAX_UNFINISHED, this::checkAlive);
    }
    progress.resume();
    if (charter.limits().asyncErrorHandling()) {
      checkAlive();
    }
  }

  private void submit(Transfer transfer) {
    newest = transfer;
    member.submit(transfer);
  }

  public void await(Transfer transfer) {
    await(
        transfer::hasSucceeded,
        () -> {
          checkAlive();
          if (member.isAbandoned(transfer)) {
            throw new IllegalStateException(
                "This call has no result: its group, or its run of a withRecovery step, failed.");
          }
        });
  }

  /** Returns whether {@link #await} would end at once. Asking counts as waiting, for deadlines. */
  public boolean hasEnded(Transfer transfer) {
    boolean ended =
        transfer.hasSucceeded()
            || member.hasFailed()
            || member.setback() != null
            || member.isAbandoned(transfer);
    if (!ended) {
      member.setPolled(transfer);
    }
    return ended;
  }

  public boolean hasPendingCalls() {
    return member.unfinished() > 0;
  }

  public void awaitCalls() {
    if (newest != null) {
      await(newest);
    }
  }

  /** Waits for work on the rank's own stream, of which the coordinator knows nothing. */
  public void awaitStream(BooleanSupplier isIdle) {
    long began = System.nanoTime();
    long firstTick = watchdog.clock().now();
    while (!isIdle.getAsBoolean()) {
      if (System.nanoTime() - began < SPIN_NANOS) {
        Thread.onSpinWait();
        continue;
      }
      noticeInterrupt();
      long waited = watchdog.clock().now() - firstTick;
      if (waited > charter.limits().timeout().toNanos()) {
        fail(
            new CollectiveTimeoutException(
                "Work on this rank's stream did not end within %s. If it needs longer, raise"
                        .formatted(Texts.duration(waited))
                    + " spark.collectives.timeout."));
      }
      checkAlive();
      LockSupport.parkNanos(NAP_NANOS);
    }
  }

  /** Notes a split that is about to be made, so that a recovery makes it again. */
  public void remember(Operation.Split split) {
    member.remember(split);
  }

  public boolean belongsTo(Team team) {
    return member.belongsTo(team.id());
  }

  /**
   * Runs a step until all ranks have voted for it.
   *
   * @param beforeRerun called once the failed run's transfers no longer touch memory
   */
  public <T> T withRecovery(Callable<T> step, Runnable beforeRerun) {
    if (member.isInStep()) {
      throw new IllegalStateException("withRecovery cannot be called from within its own step.");
    }
    awaitCalls();
    long votes = member.votesPassed();
    member.beginStep();
    for (boolean again = false; ; again = true) {
      awaitForming(member::tryForm, this::checkNotFailed);
      newest = null;
      if (again) {
        beforeRerun.run();
      }
      try {
        T result = step.call();
        vote(votes);
        return result;
      } catch (Throwable e) {
        // Once the group is halted, any exception may be the fault's doing, wrapped or not.
        if (!member.isBroken()) {
          fail(e);
        }
        checkNotFailed();
      }
    }
  }

  /** Returns once all ranks have ended the same calls without error. */
  public void commit() {
    vote(member.votesPassed());
  }

  private void vote(long votesBefore) {
    awaitCalls();
    member.vote();
    await(() -> member.votesPassed() > votesBefore, this::checkAlive);
  }

  /** Throws if this rank has failed, or its step must run again. */
  public void checkAlive() {
    if (member.isTroubled()) {
      checkNotFailed();
      Verdict setback = member.setback();
      if (setback != null) {
        throw setback.toException();
      }
    }
  }

  private void checkNotFailed() {
    Throwable error = member.surfaceError();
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

  private void await(BooleanSupplier done, Runnable check) {
    await(done, check, member::countWait);
  }

  /** This is not counted as waiting: it says how quickly tasks start, not which rank is slow. */
  private void awaitForming(BooleanSupplier done, Runnable check) {
    await(done, check, unused -> {});
  }

  /** Passes the time to {@code waited} in slices, so that a wait shows while it lasts. */
  private void await(BooleanSupplier done, Runnable check, LongConsumer waited) {
    progress.relieve();
    member.setAwaited(true);
    try {
      long sliceBegan = System.nanoTime();
      while (true) {
        long seen = changes.version();
        boolean hasWork = member.unfinished() > 0 && !member.isTroubled();
        if (done.getAsBoolean()) {
          return;
        }
        noticeInterrupt();
        check.run();
        if (!member.advance(POLL_NANOS)) {
          // With work to do, the progress thread is ending its last poll.
          changes.await(seen, hasWork ? NAP_NANOS : POLL_NANOS);
        }
        long now = System.nanoTime();
        waited.accept(now - sliceBegan);
        sliceBegan = now;
      }
    } finally {
      member.setAwaited(false);
      progress.resume();
    }
  }

  private void noticeInterrupt() {
    if (Thread.currentThread().isInterrupted()) {
      String reason = host.cancellation().orElse("Its thread was interrupted.");
      member.fail(Fault.Kind.LOST, new CollectiveException(reason));
    }
  }

  /** Ends the group because of an exception on this rank, unless it has ended already. */
  public void fail(Throwable error) {
    fail(error, false);
  }

  private void fail(Throwable error, boolean whileLoading) {
    if (host.mustFailFirst()) {
      member.withdraw(error);
    } else if (host.isWorthRetrying(error, whileLoading)) {
      member.fail(Fault.Kind.LOST, error);
    } else {
      member.fail(Fault.Kind.FATAL, error);
    }
  }

  /** Returns the first cause of this rank's end, if it has failed. */
  public Optional<Throwable> error() {
    return Optional.ofNullable(member.error());
  }

  /**
   * Waits until the coordinator knows how the rank ended, aborts the transport, and lets the rank's
   * own kernels end. All three waits have short deadlines.
   *
   * @return whether the rank's memory is no longer touched, and may be freed
   */
  public boolean leave(BooleanSupplier isDeviceIdle) {
    supervisor.stopInterrupting();
    progress.stop();
    if (!member.isDecided()) {
      member.fail(Fault.Kind.LOST, new CollectiveException("Its task ended before its output."));
    }
    member.setAwaited(true);
    awaitUninterruptibly(member::isDecided);
    member.abort();
    awaitUninterruptibly(() -> member.isTransportGone() || member.isAbortOverdue());
    supervisor.check();
    watchdog.forget(supervisor);
    if (!member.isTransportGone()) {
      return false;
    }
    // Freeing would wait for a kernel with no deadline.
    long deadline = watchdog.clock().now() + charter.limits().stopNanos();
    awaitUninterruptibly(() -> isDeviceIdle.getAsBoolean() || watchdog.clock().now() > deadline);
    if (!isDeviceIdle.getAsBoolean()) {
      host.condemn("a kernel of " + charter.id() + " does not end");
      return false;
    }
    return true;
  }

  private void awaitUninterruptibly(BooleanSupplier done) {
    boolean interrupted = false;
    for (long seen = changes.version(); !done.getAsBoolean(); seen = changes.version()) {
      interrupted |= Thread.interrupted();
      changes.await(seen, POLL_NANOS);
      // The watchdog is gone once the executor is shutting down.
      member.tick();
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }
}
