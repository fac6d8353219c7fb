package io.sparkcollectives.internal.scheduling;

import static io.sparkcollectives.internal.conf.SparkSettings.number;

import io.sparkcollectives.internal.conf.SparkSettings;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The most ranks that Spark's settings could ever run at once. */
final class ConfiguredSlotLimit {
  private static final int UNKNOWN = Integer.MAX_VALUE;

  private static final Pattern LOCAL_CLUSTER =
      Pattern.compile("local-cluster\\[\\s*(\\d+)\\s*,\\s*(\\d+)\\s*,.*");

  private ConfiguredSlotLimit() {}

  /** Covers cluster managers only. In local mode, all slots are there from the start. */
  static int of(Map<String, String> conf, boolean gpuEach) {
    String master = conf.getOrDefault("spark.master", "");
    long taskCores = SparkSettings.taskCores(conf);
    long executorCores = number(conf, "spark.executor.cores", 0);
    long cores = number(conf, "spark.cores.max", UNKNOWN);
    long executors = UNKNOWN;
    boolean dynamic = SparkSettings.isDynamic(conf);
    long most = dynamic ? number(conf, "spark.dynamicAllocation.maxExecutors", UNKNOWN) : UNKNOWN;
    Matcher local = LOCAL_CLUSTER.matcher(master);
    if (local.matches()) {
      long workers = Long.parseLong(local.group(1));
      cores = Math.min(cores, workers * Long.parseLong(local.group(2)));
      executors = executorCores == 0 ? workers : UNKNOWN;
    } else if (master.equals("yarn") || master.startsWith("k8s://")) {
      executors = dynamic ? most : number(conf, "spark.executor.instances", 2);
      executorCores = Math.max(1, executorCores);
      cores = Math.min(UNKNOWN, executors * executorCores);
    } else if (!master.startsWith("spark://")) {
      return UNKNOWN;
    }
    if (executorCores > 0) {
      cores = Math.min(cores, most * executorCores);
    }
    if (cores == UNKNOWN) {
      return UNKNOWN;
    }
    long slots = cores / taskCores;
    if (executorCores > 0) {
      executors = cores / executorCores;
      slots = executors * (executorCores / taskCores);
    }
    long gpus = gpuEach ? executors * number(conf, SparkSettings.EXECUTOR_GPUS, 1) : UNKNOWN;
    return (int) Math.min(Math.min(slots, gpus), UNKNOWN);
  }

  /** Returns the slots of the executors that dynamic allocation starts with, or of one. */
  static int initial(Map<String, String> conf, boolean gpuEach) {
    long executors =
        Stream.of(
                "executor.instances",
                "dynamicAllocation.minExecutors",
                "dynamicAllocation.initialExecutors")
            .mapToLong(key -> number(conf, "spark." + key, 1))
            .reduce(1, Math::max);
    long each =
        Math.max(1, number(conf, "spark.executor.cores", 1) / SparkSettings.taskCores(conf));
    long gpus = gpuEach ? number(conf, SparkSettings.EXECUTOR_GPUS, 1) : each;
    return (int) Math.min(of(conf, gpuEach), executors * Math.min(each, gpus));
  }

  /** Returns whether a healthy cluster reaches the ceiling. */
  static boolean isExact(Map<String, String> conf, boolean gpuEach) {
    // Such an executor takes all of its worker's cores, so they say nothing of the number of GPUs.
    boolean takesAllCores =
        conf.getOrDefault("spark.master", "").startsWith("spark://")
            && !conf.containsKey("spark.executor.cores");
    return of(conf, gpuEach) != UNKNOWN && !(gpuEach && takesAllCores);
  }
}
