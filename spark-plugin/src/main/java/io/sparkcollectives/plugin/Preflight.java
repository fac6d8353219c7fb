package io.sparkcollectives.plugin;

import java.util.Map;
import java.util.OptionalInt;
import org.apache.spark.SparkContext;

/** The driver's checks of a cluster, for a tool that reports them instead of failing a job. */
public final class Preflight {
  public static final String DYNAMIC_ALLOCATION = "spark.dynamicAllocation.enabled";
  public static final String EXECUTOR_GPUS = Settings.EXECUTOR_GPUS;
  public static final String TASK_GPUS = Settings.TASK_GPUS;
  public static final String SOCKET_INTERFACE = NcclVariables.SOCKET_INTERFACE;

  /**
   * The slots for ranks once the wait for executors is over.
   *
   * @param asked what the settings ask for, if they give a number
   */
  public record Turnout(int slots, OptionalInt asked) {}

  private Preflight() {}

  /** Throws {@link IllegalStateException} under dynamic allocation. */
  public static void checkFixedExecutors(Map<String, String> conf) {
    Slots.checkFixedExecutors(conf);
  }

  /** Returns whether Spark hands out GPUs under these settings. */
  public static boolean givesGpus(Map<String, String> conf) {
    return Settings.givesGpus(conf);
  }

  /** Waits for all executors, for at most {@link Settings#resourceWait}. */
  public static Turnout awaitExecutors(SparkContext context) {
    Slots slots = DriverRuntime.of(context).slots();
    OptionalInt asked = slots.awaitAll();
    return new Turnout(slots.now(), asked);
  }
}
