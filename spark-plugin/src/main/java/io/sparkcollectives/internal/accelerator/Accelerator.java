package io.sparkcollectives.internal.accelerator;

import static java.util.Objects.requireNonNull;

import ai.rapids.cudf.Rmm;
import ai.rapids.cudf.Table;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;

/** Shares the GPU with the RAPIDS Accelerator: its semaphore, its retries and its spilling. */
public final class Accelerator {
  private static final String PLUGIN = "com.nvidia.spark.SQLPlugin";
  private static final ThreadLocal<Boolean> ON_GPU = ThreadLocal.withInitial(() -> false);

  private Accelerator() {}

  /**
   * Runs work that takes memory from cuDF's pool. Beside the Accelerator it holds the semaphore,
   * and runs again once memory has been spilled, so it must free what it took if it throws. It must
   * make no collective call, or a rank would wait for others while it keeps tasks off its GPU.
   */
  public static <T> T onGpu(Supplier<T> work) {
    if (ON_GPU.get() || !isRunning()) {
      return work.get();
    }
    api().acquireSemaphore(TaskContext.get());
    ON_GPU.set(true);
    try {
      return api().withRetry(work);
    } finally {
      ON_GPU.remove();
      leaveGpu();
    }
  }

  /** Returns whether an Accelerator, which must be loaded, has the methods that are used. */
  public static boolean fits() {
    return AcceleratorApi.find().isPresent();
  }

  /** Runs before the Accelerator ends its account of the calling task. */
  public static void atTaskEnd(Runnable action) {
    TaskCompletionListener listener = unused -> action.run();
    TaskContext.get().addTaskCompletionListener(listener);
  }

  public static void leaveGpu() {
    api().releaseSemaphore(TaskContext.get());
  }

  private static boolean isRunning() {
    SparkEnv env = SparkEnv.get();
    return env != null
        && env.conf().get("spark.plugins", "").contains(PLUGIN)
        && Rmm.isInitialized()
        && fits();
  }

  private static AcceleratorApi api() {
    return AcceleratorApi.find()
        .orElseThrow(
            () ->
                new IllegalStateException(
                    "The driver has the RAPIDS Accelerator, but this executor's does not fit. Give"
                        + " both the same jar, in the same way as this library's."));
  }

  /** A batch that the Accelerator may move to the host or to disk while nobody reads it. */
  public static final class SpillableTable implements AutoCloseable {
    private @Nullable AutoCloseable handle;

    /** Takes over a batch of the Accelerator's. */
    public SpillableTable(ColumnarBatch batch) {
      handle = api().makeSpillable(batch);
    }

    /** Brings it to the GPU for as long as {@code work} runs, by the rules of {@link #onGpu}. */
    public <T> T read(Function<Table, T> work) {
      return onGpu(
          () -> {
            try (ColumnarBatch batch = unspill();
                Table table = api().tableOf(batch)) {
              return work.apply(table);
            }
          });
    }

    private synchronized ColumnarBatch unspill() {
      return api().unspill(requireNonNull(handle, "This batch is closed."));
    }

    @Override
    public synchronized void close() {
      AutoCloseable open = handle;
      handle = null;
      try {
        if (open != null) {
          open.close();
        }
      } catch (Exception e) {
        throw new IllegalStateException("Cannot free a batch of the Accelerator's.", e);
      }
    }
  }
}
