package io.sparkcollectives.examples.peers;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.examples.peers.Harness.Contender;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryMXBean;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.apache.spark.sql.SparkSession;

/** Some work's time and memory at its usual size, and at ten times that. */
record GrowthBenchmark(ScalableWork work) implements Benchmark {
  interface ScalableWork {
    void measure(SparkSession spark, int ranks, int times, Figures figures) throws IOException;
  }

  /** The figures of one size. */
  static final class Figures {
    private final Map<String, Double> byName = new LinkedHashMap<>();
    private final SparkSession spark;
    private final Harness harness;

    private Figures(SparkSession spark, Harness harness) {
      this.spark = spark;
      this.harness = harness;
    }

    void time(Contender... contenders) {
      for (Contender each : contenders) {
        Timing timing = harness.run(List.of(leavingNoShuffle(spark, each))).get(0);
        byName.put(each.name() + ", ms", timing.median() * 1e3);
      }
    }

    void addHeap(String name, RankedDataset ranks) {
      byName.put(
          name + ", MiB", Collections.max(ranks.<Double>run((comm, shard) -> liveHeapMiB())));
    }
  }

  @Override
  public void run(SparkSession spark, int ranks, Harness harness) throws IOException {
    // The first pass only warms up.
    work.measure(spark, ranks, 1, new Figures(spark, new Harness(1, 0)));
    Figures small = new Figures(spark, harness);
    work.measure(spark, ranks, 1, small);
    Figures large = new Figures(spark, harness);
    work.measure(spark, ranks, 10, large);
    System.out.printf("%n| work | its size | ten times that | growth |%n|---|---|---|---|%n");
    small.byName.forEach(
        (name, figure) -> {
          double more = requireNonNull(large.byName.get(name));
          System.out.printf(
              "| %s | %s | %s | %s |%n",
              name, Timing.rounded(figure), Timing.rounded(more), Timing.rounded(more / figure));
        });
  }

  /**
   * Spark deletes a shuffle's files in the background, once a later query has run and the driver
   * has collected garbage. Until then they would take the next turn's room in the page cache.
   */
  private static Contender leavingNoShuffle(SparkSession spark, Contender contender) {
    return new Contender(
        contender.name(),
        () -> {
          double seconds = contender.seconds().getAsDouble();
          spark.range(0, 1, 1, 1).collectAsList();
          ManagementFactory.getMemoryMXBean().gc();
          LockSupport.parkNanos((long) (seconds / 3 * 1e9));
          return seconds;
        });
  }

  private static double liveHeapMiB() {
    MemoryMXBean memory = ManagementFactory.getMemoryMXBean();
    memory.gc();
    return (double) memory.getHeapMemoryUsage().getUsed() / (1 << 20);
  }
}
