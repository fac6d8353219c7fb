package io.sparkcollectives.testing;

import static java.util.stream.Collectors.joining;

import io.sparkcollectives.api.Backend;
import java.io.File;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;

/**
 * The Spark sessions that tests run on. A JVM holds one at a time, so starting one stops the last.
 *
 * <p>Executors are separate processes. They come from the standalone cluster that {@code $MASTER}
 * names, or else from {@code local-cluster}, which leaves their logs in {@code
 * target/spark-home/work}.
 */
public final class TestCluster {
  /** The number of one-core executors in the {@link #shared} session. */
  public static final int SHARED_EXECUTORS = 4;

  /** Whether executors run beside the RAPIDS Accelerator, whose jar is then on the class path. */
  public static final boolean ACCELERATED = Boolean.getBoolean("test.accelerator");

  public static final long ACCELERATOR_POOL_BYTES = 1L << 30;

  private static final String PLUGIN = "io.sparkcollectives.CollectivesPlugin";
  private static final String BACKEND = "spark.collectives.backend";
  private static final Duration START_DEADLINE = Duration.ofMinutes(4);

  private static @Nullable SparkSession latest;
  private static @Nullable SparkSession shared;

  private TestCluster() {}

  /** Returns the backend that this run tests, from the system property {@code test.backend}. */
  public static Backend backend() {
    return Backend.valueOf(System.getProperty("test.backend", "cpu").toUpperCase(Locale.ROOT));
  }

  /**
   * Returns a session with all of its executors up. Tests share it: do not stop it, and change SQL
   * settings only in a {@link SparkSession#newSession}.
   */
  public static synchronized SparkSession shared() {
    if (shared == null || shared.sparkContext().isStopped()) {
      shared = start(SHARED_EXECUTORS, Map.of());
    }
    // An earlier test may have killed one.
    awaitExecutors(shared, SHARED_EXECUTORS);
    return shared;
  }

  /** Starts a cluster of one-core executors, on which {@code settings} win. The caller stops it. */
  public static synchronized SparkSession start(int executors, Map<String, String> settings) {
    String master = System.getenv("MASTER");
    SparkConf conf = master == null ? localCluster(executors) : attached(master, executors);
    if (master == null && backend() == Backend.NCCL && !settings.containsKey("spark.master")) {
      conf.setExecutorEnv("NCCL_SOCKET_IFNAME", "lo");
    }
    if (ACCELERATED) {
      conf.set("spark.plugins", "com.nvidia.spark.SQLPlugin," + conf.get("spark.plugins"))
          .set("spark.rapids.memory.gpu.allocSize", "" + ACCELERATOR_POOL_BYTES)
          .set("spark.rapids.memory.gpu.minAllocFraction", "0")
          .set("spark.rapids.sql.explain", "NONE");
    }
    SparkSession spark = open(conf, settings);
    awaitExecutors(spark, executors);
    return spark;
  }

  /** Starts Spark in local mode, on which {@code settings} win. The caller stops it. */
  public static synchronized SparkSession local(int threads, Map<String, String> settings) {
    SparkConf conf =
        common("local[" + threads + "]")
            .set(BACKEND, backend().name().toLowerCase(Locale.ROOT))
            // spark-submit may have set these, and local mode has no resources to hand out.
            .remove("spark.executor.resource.gpu.amount")
            .remove("spark.task.resource.gpu.amount");
    return open(conf, settings);
  }

  /** Waits until at least this many executors have registered. */
  public static void awaitExecutors(SparkSession spark, int executors) {
    long deadline = System.nanoTime() + START_DEADLINE.toNanos();
    SparkContext context = spark.sparkContext();
    while (context.getExecutorIds().size() < executors) {
      if (context.isStopped() || System.nanoTime() - deadline > 0 || Thread.interrupted()) {
        throw new IllegalStateException(
            "Only %d of %d executors started. See their logs in the workers' directories."
                .formatted(context.getExecutorIds().size(), executors));
      }
      LockSupport.parkNanos(Duration.ofMillis(50).toNanos());
    }
  }

  private static SparkConf common(String master) {
    return new SparkConf()
        .setMaster(master)
        .setAppName("spark-collectives tests")
        .set("spark.plugins", PLUGIN)
        .set("spark.collectives.scheduling", System.getProperty("test.scheduling", "auto"))
        .set("spark.ui.enabled", "false")
        .set("spark.ui.showConsoleProgress", "false")
        .set("spark.sql.shuffle.partitions", "6");
  }

  private static SparkConf attached(String master, int executors) {
    SparkConf conf =
        common(master)
            .set("spark.executor.cores", "1")
            .set("spark.cores.max", String.valueOf(executors));
    // That cluster may hand out GPUs, for which the default backend is NCCL.
    return backend() == Backend.CPU ? conf.set(BACKEND, "cpu") : conf;
  }

  private static SparkConf localCluster(int executors) {
    // A worker's memory is only a limit on what an executor may ask for.
    SparkConf conf =
        common("local-cluster[" + executors + ",1,16384]")
            .set("spark.executor.memory", "768m")
            .set("spark.executor.extraClassPath", executorClassPath())
            .set(
                "spark.executor.defaultJavaOptions",
                "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xmn64m"
                    + " -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
                    + " -XX:+UseTransparentHugePages -Dtest.log=warn");
    return backend() == Backend.NCCL ? SharedGpu.configure(conf) : conf;
  }

  /** Leaves cuDF out on the CPU backend, which shows that it works without. */
  private static String executorClassPath() {
    return Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
        .filter(
            entry -> backend() == Backend.NCCL || !new File(entry).getName().startsWith("cudf-"))
        .collect(joining(File.pathSeparator));
  }

  private static SparkSession open(SparkConf conf, Map<String, String> settings) {
    if (latest != null && !latest.sparkContext().isStopped()) {
      latest.stop();
    }
    settings.forEach(conf::set);
    // The builder would add the system properties again, and with them what was removed.
    SparkContext.getOrCreate(conf);
    latest = SparkSession.builder().getOrCreate();
    return latest;
  }
}
