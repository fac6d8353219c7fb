package io.sparkcollectives.internal.executor;

import io.sparkcollectives.internal.common.DaemonThreads;
import io.sparkcollectives.internal.protocol.RankLocation;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.apache.spark.BarrierTaskContext;

/**
 * The tasks of a barrier stage, with a quick and stoppable {@code allGather}. Spark sleeps for a
 * second between looks at the answer and swallows interrupts, so a second thread keeps waking it.
 */
record BarrierTasks(BarrierTaskContext context) implements StageTasks {
  private static final long EAGER_WAKE_UPS = 500;

  /** The executor is named by its address. */
  @Override
  public List<RankLocation> places() {
    return Stream.of(context.getTaskInfos())
        .map(task -> new RankLocation(task.address(), task.address().replaceAll(":[0-9]+$", "")))
        .toList();
  }

  @Override
  public Throwable failureFor(Throwable error) {
    return error;
  }

  /** Cancelling the result marks the task as killed. */
  @Override
  public CompletableFuture<List<String>> allGather(String message) {
    CompletableFuture<List<String>> result = new CompletableFuture<>();
    Thread caller =
        DaemonThreads.start(
            "rendezvous",
            () -> {
              try {
                result.complete(List.of(context.allGather(message)));
              } catch (Throwable e) {
                result.completeExceptionally(e);
              }
            });
    DaemonThreads.start("rendezvous-waker", () -> keepWaking(caller, context, result));
    return result;
  }

  private static void keepWaking(Thread caller, BarrierTaskContext context, Future<?> result) {
    boolean sleeps = false;
    for (long round = 0; caller.isAlive(); round++) {
      if (result.isCancelled()) {
        // Nothing else ends Spark's wait.
        context.markInterrupted("the group failed before it had formed");
      }
      if (caller.getState() == Thread.State.TIMED_WAITING) {
        // An interrupt would break any other kind of wait.
        sleeps =
            sleeps
                || Stream.of(caller.getStackTrace())
                    .anyMatch(frame -> frame.getMethodName().equals("sleep"));
        if (sleeps) {
          caller.interrupt();
        }
      }
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(round < EAGER_WAKE_UPS ? 1 : 20));
    }
  }
}
