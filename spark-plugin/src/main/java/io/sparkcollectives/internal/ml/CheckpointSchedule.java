package io.sparkcollectives.internal.ml;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ReduceOp;
import java.time.Duration;
import java.util.function.Supplier;

/**
 * Checkpoints a loop by the clock, so that a short fit pays nothing and a long one loses little.
 * Ranks compare their clocks only at iterations that they have agreed on.
 */
public final class CheckpointSchedule {
  private static final long MIN_INTERVAL = Duration.ofSeconds(1).toNanos();

  /** So many times as long is worked as the last checkpoint took. */
  private static final int WORK_PER_CHECKPOINT = 20;

  private final Communicator comm;
  private long start = System.nanoTime();
  private long interval = MIN_INTERVAL;
  private long iterations;
  private long nextLook = 1;

  public CheckpointSchedule(Communicator comm) {
    this.comm = comm;
  }

  /**
   * All ranks call this after each iteration, outside any step. It saves the state if it is time.
   */
  public void afterIteration(Supplier<?> state) {
    if (++iterations < nextLook) {
      return;
    }
    long[] agreed =
        comm.withRecovery(
            () -> {
              long[] own = {System.nanoTime() - start, interval};
              comm.allReduce(own, ReduceOp.MAX);
              return own;
            });
    if (agreed[0] < agreed[1]) {
      // At this pace the interval is over then. Doubling bounds the harm if the pace changes.
      nextLook = (long) Math.ceil(iterations * Math.min(2, (double) agreed[1] / agreed[0]));
      return;
    }
    long before = System.nanoTime();
    comm.checkpoint(state.get());
    start = System.nanoTime();
    interval = Math.max(MIN_INTERVAL, WORK_PER_CHECKPOINT * (start - before));
    iterations = 0;
    nextLook = 1;
  }
}
