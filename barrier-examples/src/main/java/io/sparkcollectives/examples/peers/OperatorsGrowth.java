package io.sparkcollectives.examples.peers;

import static io.sparkcollectives.examples.peers.Harness.readToEnd;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.examples.cli.Options;
import io.sparkcollectives.examples.peers.GrowthBenchmark.Figures;
import io.sparkcollectives.examples.peers.Harness.Contender;
import java.io.IOException;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** The work of {@link OperatorsBenchmark} and {@link JobBenchmark}, without their peers. */
final class OperatorsGrowth implements GrowthBenchmark.ScalableWork {
  private static final String SORT_FIRST = "spark.sql.execution.sortBeforeRepartition";

  private final int rows;
  private final int partitions;
  private final int wideRowsPerRank;
  private final String directory;

  OperatorsGrowth(Options options) {
    rows = OperatorsBenchmark.rows(options);
    partitions = OperatorsBenchmark.partitions(options);
    wideRowsPerRank = JobBenchmark.rowsPerRank(options);
    directory = Benchmark.sharedDirectory(options);
  }

  @Override
  public void measure(SparkSession spark, int ranks, int times, Figures figures)
      throws IOException {
    int count = Math.multiplyExact(rows, times);
    Dataset<Row> features = OperatorsBenchmark.features(spark, count, partitions);
    Dataset<Row> labels = OperatorsBenchmark.labels(spark, count, partitions);
    double half = (double) labels.count();
    Benchmark.check("the cache", (double) features.count(), count);
    RankedDataset wide = Collectives.on(features).ranks(ranks);
    RankedDataset narrow = Collectives.on(labels).ranks(ranks);
    figures.time(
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
        // It shows how much of the loading's growth is the disk's.
        Contender.checked(
            "Spark's repartition of those rows", () -> shuffle(features, ranks), count),
        planning(spark, Math.min(rows, OperatorsBenchmark.REDUCTIONS) * times));
    figures.addHeap("an executor's live heap with its cache and a shard", wide);
    labels.unpersist(true);
    try (ParquetCopy parquet = ParquetCopy.of(features, directory)) {
      features.unpersist(true);
      RankedDataset files = Collectives.on(parquet.read()).ranks(ranks);
      figures.time(loading("Parquet into a column", files));
    }
    sumWideRows(spark, wideRowsPerRank * ranks * times, ranks, figures);
  }

  /** Without the sort that Spark would add, and that our shuffle of a cache does not need. */
  private static double shuffle(Dataset<Row> rows, int partitions) {
    rows.sparkSession().conf().set(SORT_FIRST, false);
    try {
      return readToEnd(rows.repartition(partitions));
    } finally {
      rows.sparkSession().conf().unset(SORT_FIRST);
    }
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

  private void sumWideRows(SparkSession spark, int count, int ranks, Figures figures) {
    Dataset<Row> vectors =
        JobBenchmark.vectors(spark, JobBenchmark.arrays(spark, count, partitions)).cache();
    Benchmark.check("the cache", (double) vectors.count(), count);
    RankedDataset wide = Collectives.on(vectors).ranks(ranks);
    figures.time(
        Contender.checked(
            "the sum of wide rows", () -> readToEnd(wide.allReduce(Reduction.sum("x"))), 1));
    vectors.unpersist(true);
  }
}
