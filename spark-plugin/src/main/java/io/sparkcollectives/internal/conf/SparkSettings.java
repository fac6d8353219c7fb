package io.sparkcollectives.internal.conf;

import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.util.Utils;

/** What the plugin reads of Spark's own configuration. */
public final class SparkSettings {
  public static final String EXECUTOR_GPUS = "spark.executor.resource.gpu.amount";
  public static final String TASK_GPUS = "spark.task.resource.gpu.amount";
  public static final String DYNAMIC_ALLOCATION = "spark.dynamicAllocation.enabled";
  public static final String EXECUTOR_ENV = "spark.executorEnv.";

  /** The ID of local mode's one executor. */
  public static final String DRIVER = "driver";

  private SparkSettings() {}

  public static Map<String, String> toMap(SparkConf conf) {
    Map<String, String> all = new TreeMap<>();
    Stream.of(conf.getAll()).forEach(entry -> all.put(entry._1(), entry._2()));
    return all;
  }

  /** Local mode hands out no GPUs, whatever the settings say. */
  public static boolean givesGpus(Map<String, String> conf) {
    return !isLocal(conf) && Double.parseDouble(conf.getOrDefault(EXECUTOR_GPUS, "0")) > 0;
  }

  /**
   * Returns whether Spark cuts each GPU into slots, as 3.5 does for a task's fraction of one. An
   * amount in any profile then counts slots, and tasks get those of the first GPU first.
   */
  public static boolean splitsGpusIntoSlots(Map<String, String> conf, String sparkVersion) {
    double amount = Double.parseDouble(conf.getOrDefault(TASK_GPUS, "0"));
    return sparkVersion.startsWith("3.") && amount > 0 && amount < 1;
  }

  private static boolean isLocal(Map<String, String> conf) {
    return conf.getOrDefault("spark.master", "local").matches("local(\\[.*)?");
  }

  public static int taskCores(Map<String, String> conf) {
    return (int) number(conf, "spark.task.cpus", 1);
  }

  /** Rounds a fraction up. */
  public static long number(Map<String, String> conf, String key, long byDefault) {
    return conf.containsKey(key) ? (long) Math.ceil(Double.parseDouble(conf.get(key))) : byDefault;
  }

  /** Returns the host on which an executor's ranks listen, if called on that executor. */
  public static String listeningHost(String executor) {
    return executor.equals(DRIVER) ? "localhost" : Utils.localHostName();
  }

  /** Returns whether executors come and go with the work. */
  public static boolean isDynamic(Map<String, String> conf) {
    return !isLocal(conf)
        && Boolean.parseBoolean(conf.getOrDefault(DYNAMIC_ALLOCATION, "").strip());
  }
}
