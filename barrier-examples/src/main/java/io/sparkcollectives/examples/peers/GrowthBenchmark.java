package io.sparkcollectives.examples.peers;

import static io.sparkcollectives.examples.peers.Harness.readToEnd;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.examples.cli.Options;
import io.sparkcollectives.examples.peers.Harness.Contender;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryMXBean;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** The operators' time and memory on some rows, and on ten times as many. */
final class GrowthBenchmark implements Benchmark {
  private final int rows;
  private final int partitions;
  private final int wideRowsPerRank;
  private final String directory;

  GrowthBenchmark(Options options) {
    rows = options.integer("--rows", 4).orElse(2_000_000);
    partitions = options.integer("--partitions", 1).orElse(14);
    wideRowsPerRank = JobBenchmark.rowsPerRank(options);
    directory = Benchmark.sharedDirectory(options);
  }

  @Override
  public void run(SparkSession spark, int ranks, Harness harness) throws IOException {
    // The first pass only warms up.
    Map<String, Double> unused = measure(spark, 1, ranks, new Harness(1, 0));
    Map<String, Double> small = measure(spark, 1, ranks, harness);
    Map<String, Double> large = measure(spark, 10, ranks, harness);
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

  private Map<String, Double> measure(SparkSession spark, int times, int ranks, Harness harness)
      throws IOException {
    int count = Math.multiplyExact(rows, times);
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
            loading("rows into a column", wide),
            planning(spark, Math.min(rows, OperatorsBenchmark.REDUCTIONS) * times));
    Map<String, Double> figures = new LinkedHashMap<>();
    addTimes(figures, harness.run(work));
    figures.put(
        "an executor's live heap with its cache and a shard, MiB",
        Collections.max(wide.<Double>run((comm, shard) -> liveHeapMiB())));
    labels.unpersist(true);
    try (ParquetCopy parquet = ParquetCopy.of(features, directory)) {
      features.unpersist(true);
      RankedDataset files = Collectives.on(parquet.read()).ranks(ranks);
      addTimes(figures, harness.run(List.of(loading("Parquet into a column", files))));
    }
    addTimes(figures, sumWideRows(spark, wideRowsPerRank * ranks * times, ranks, harness));
    return figures;
  }

  private static Contender loading(String name, RankedDataset ranks) {
    return Contender.timing(name, () -> ranks.run((comm, shard) -> shard.column("x").count()));
  }

  private static Contender planning(SparkSession spark, int reductions) {
    Dataset<Row> row = OperatorsBenchmark.oneRow(spark, reductions);
    Reduction[] sums = Stream.of(row.columns()).map(Reduction::sum).toArray(Reduction[]::new);
    return Contender.checked(
        "building reductions",
        () -> Collectives.on(row).withAllReduce(sums).schema().size(),
        2.0 * reductions);
  }

  private List<Timing> sumWideRows(SparkSession spark, int count, int ranks, Harness harness) {
    Dataset<Row> vectors =
        JobBenchmark.vectors(spark, JobBenchmark.arrays(spark, count, partitions)).cache();
    Benchmark.check("the cache", (double) vectors.count(), count);
    RankedDataset wide = Collectives.on(vectors).ranks(ranks);
    List<Timing> timings =
        harness.run(
            List.of(
                Contender.checked(
                    "the sum of wide rows",
                    () -> readToEnd(wide.allReduce(Reduction.sum("x"))),
                    1)));
    vectors.unpersist(true);
    return timings;
  }

  private static void addTimes(Map<String, Double> figures, List<Timing> timings) {
    timings.forEach(each -> figures.put(each.name() + ", ms", each.median() * 1e3));
  }

  private static double liveHeapMiB() {
    MemoryMXBean memory = ManagementFactory.getMemoryMXBean();
    memory.gc();
    return (double) memory.getHeapMemoryUsage().getUsed() / (1 << 20);
  }
}
