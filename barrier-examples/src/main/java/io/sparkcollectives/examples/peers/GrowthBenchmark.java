package io.sparkcollectives.examples.peers;

import static io.sparkcollectives.examples.peers.Harness.readToEnd;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.examples.cli.Options;
import io.sparkcollectives.examples.peers.Harness.Contender;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryMXBean;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** The operators' time and memory on some rows, and on ten times as many. */
final class GrowthBenchmark implements Benchmark {
  private final int rows;
  private final int partitions;

  GrowthBenchmark(Options options) {
    rows = options.integer("--rows", 4).orElse(2_000_000);
    partitions = options.integer("--partitions", 1).orElse(14);
  }

  @Override
  public void run(SparkSession spark, int ranks, Harness harness) {
    // The first pass only warms up.
    Map<String, Double> unused = measure(spark, rows, ranks, new Harness(1, 0));
    Map<String, Double> small = measure(spark, rows, ranks, harness);
    Map<String, Double> large = measure(spark, Math.multiplyExact(rows, 10), ranks, harness);
    System.out.printf(
        "%n| work | %d rows | ten times as many | growth |%n|---|---|---|---|%n", rows);
    small.forEach(
        (work, figure) -> {
          double more = requireNonNull(large.get(work));
          System.out.printf(
              "| %s | %s | %s | %s |%n",
              work, Timing.rounded(figure), Timing.rounded(more), Timing.rounded(more / figure));
        });
  }

  private Map<String, Double> measure(SparkSession spark, int count, int ranks, Harness harness) {
    Dataset<Row> features = OperatorsBenchmark.features(spark, count, partitions);
    Dataset<Row> labels = OperatorsBenchmark.labels(spark, count, partitions);
    double half = (double) labels.count();
    Benchmark.check("the cache", (double) features.count(), count);
    RankedDataset wide = Collectives.on(features).ranks(ranks);
    RankedDataset narrow = Collectives.on(labels).ranks(ranks);
    List<Contender> work =
        List.of(
            Contender.checked(
                "mean and variance",
                () -> readToEnd(wide.allReduce(Reduction.mean("x"), Reduction.variance("x"))),
                1),
            Contender.checked(
                "the sum of one column", () -> readToEnd(narrow.allReduce(Reduction.sum("id"))), 1),
            Contender.checked(
                "withAllReduce", () -> readToEnd(wide.withAllReduce(Reduction.mean("x"))), count),
            Contender.checked("allGather", () -> readToEnd(narrow.allGather()), half * ranks),
            Contender.timing(
                "rows into a column", () -> wide.run((comm, shard) -> shard.column("x").count())));
    Map<String, Double> figures = new LinkedHashMap<>();
    harness.run(work).forEach(each -> figures.put(each.name() + ", ms", each.median() * 1e3));
    figures.put(
        "an executor's live heap with its cache and a shard, MiB",
        Collections.max(wide.<Double>run((comm, shard) -> liveHeapMiB())));
    features.unpersist(true);
    labels.unpersist(true);
    return figures;
  }

  private static double liveHeapMiB() {
    MemoryMXBean memory = ManagementFactory.getMemoryMXBean();
    memory.gc();
    return (double) memory.getHeapMemoryUsage().getUsed() / (1 << 20);
  }
}
