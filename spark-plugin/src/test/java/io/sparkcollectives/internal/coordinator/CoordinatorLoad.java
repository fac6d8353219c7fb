package io.sparkcollectives.internal.coordinator;

import com.sun.management.OperatingSystemMXBean;
import io.sparkcollectives.CollectivesPlugin;
import io.sparkcollectives.internal.protocol.GroupId;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.List;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

/**
 * A benchmark of the driver's processor time for one large group. Submit it to a cluster with one
 * executor, which plays all ranks.
 */
public final class CoordinatorLoad {
  private static final int SECONDS = 15;
  private static int groups;

  private CoordinatorLoad() {}

  public static void main(String[] args) {
    SparkConf conf =
        new SparkConf()
            .set("spark.plugins", CollectivesPlugin.class.getName())
            .set("spark.log.level", "ERROR");
    try (JavaSparkContext spark = new JavaSparkContext(conf)) {
      // Warms up the JIT compiler.
      for (int i = 0; i < 3; i++) {
        measure(spark, 1024);
      }
      System.out.println("| ranks | the coordinator's threads | the whole driver |\n|---|---|---|");
      for (int size = 128; size <= 1024; size *= 2) {
        System.out.println(measure(spark, size));
      }
    }
  }

  private static String measure(JavaSparkContext spark, int size) {
    // No real stage has this number.
    int stage = 1_000_000 + groups++;
    OperatingSystemMXBean process =
        ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
    long began = System.nanoTime();
    long own = coordinatorNanos();
    long whole = process.getProcessCpuTime();
    spark
        .parallelize(List.of(size), 1)
        .foreach(ranks -> new SyntheticGroup(new GroupId(stage, 0), ranks).run(SECONDS));
    double percent = (System.nanoTime() - began) / 100.0;
    return "| %d | %.1f%% | %.1f%% |"
        .formatted(
            size,
            (coordinatorNanos() - own) / percent,
            (process.getProcessCpuTime() - whole) / percent);
  }

  /** Counts the coordinator's clock, and all threads on which Spark may hand it a message. */
  private static long coordinatorNanos() {
    ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    return Thread.getAllStackTraces().keySet().stream()
        .filter(thread -> thread.getName().matches("collectives-.*|dispatcher-.*"))
        .mapToLong(thread -> threads.getThreadCpuTime(thread.getId()))
        .sum();
  }
}
