package io.sparkcollectives.group;

import com.sun.management.OperatingSystemMXBean;
import io.sparkcollectives.CollectivesPlugin;
import java.lang.management.ManagementFactory;
import java.util.List;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

/**
 * A benchmark of the driver's processor time for one large group, with Spark's RPC and the JVM's
 * own threads. Submit it to a cluster with one executor, which plays all ranks.
 */
public final class CoordinatorLoad {
  private static final int SECONDS = 20;
  private static final int NO_VOTES = Integer.MAX_VALUE;

  private static int groups;

  private CoordinatorLoad() {}

  public static void main(String[] args) {
    SparkConf conf =
        new SparkConf()
            .set("spark.plugins", CollectivesPlugin.class.getName())
            .set("spark.log.level", "ERROR");
    try (JavaSparkContext spark = new JavaSparkContext(conf)) {
      // For the compiler.
      for (int i = 0; i < 6; i++) {
        percentOfCore(spark, 1024, 5000);
      }
      System.out.println("| ranks | heartbeats alone | and a vote every 5 s |\n|---|---|---|");
      for (int size = 128; size <= 1024; size *= 2) {
        System.out.printf(
            "| %d | %.1f%% | %.1f%% |%n",
            size, percentOfCore(spark, size, NO_VOTES), percentOfCore(spark, size, 5000));
      }
    }
  }

  private static double percentOfCore(JavaSparkContext spark, int size, int millisPerVote) {
    // No real stage has this number.
    int stage = 1_000_000 + groups++;
    OperatingSystemMXBean process =
        ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);

    long began = System.nanoTime();
    long used = process.getProcessCpuTime();
    spark
        .parallelize(List.of(size), 1)
        .foreach(ranks -> new Crowd(new GroupId(stage, 0), ranks, millisPerVote).run(SECONDS));
    return 100.0 * (process.getProcessCpuTime() - used) / (System.nanoTime() - began);
  }
}
