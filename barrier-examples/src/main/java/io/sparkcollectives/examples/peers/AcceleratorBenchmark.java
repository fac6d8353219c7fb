package io.sparkcollectives.examples.peers;

import static org.apache.spark.sql.functions.sum;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.examples.cli.Options;
import io.sparkcollectives.examples.peers.Harness.Contender;
import java.io.IOException;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Parquet into GPU columns, and its sums, beside the RAPIDS Accelerator's own scan and sums. */
final class AcceleratorBenchmark implements Benchmark, GrowthBenchmark.ScalableWork {
  private static final List<String> NAMES = IntStream.range(0, 16).mapToObj(i -> "x" + i).toList();
  private static final Reduction[] SUMS =
      NAMES.stream().map(Reduction::sum).toArray(Reduction[]::new);
  private static final String LOADING = "Parquet into GPU columns";
  private static final String SUMMING = "allReduce of the sums";
  private static final String PEER = "the Accelerator's sums";

  private final int rows;
  private final int partitions;
  private final String directory;

  AcceleratorBenchmark(Options options) {
    rows = options.integer("--rows", 4).orElse(8_000_000);
    partitions = options.integer("--partitions", 1).orElse(14);
    directory = Benchmark.sharedDirectory(options);
  }

  @Override
  public void run(SparkSession spark, int ranks, Harness harness) throws IOException {
    for (int files : List.of(partitions, ranks)) {
      try (ParquetCopy copy = write(spark, rows, files)) {
        Dataset<Row> input = copy.read();
        RankedDataset ours = onGpu(input, ranks);
        Column[] theirs = NAMES.stream().map(name -> sum(name)).toArray(Column[]::new);
        Contender peer = Contender.checked(PEER, () -> first(input.select(theirs)), sumOfIds(rows));
        TimingTable table = new TimingTable("ranks: %d, partitions: %d".formatted(ranks, files));
        table.add(LOADING, harness.warmAndRun(loading(Timing.OURS, ours, rows), peer));
        table.add(SUMMING, harness.warmAndRun(summing(Timing.OURS, ours, rows), peer));
      }
    }
  }

  @Override
  public void measure(SparkSession spark, int ranks, int times, GrowthBenchmark.Figures figures)
      throws IOException {
    int count = Math.multiplyExact(rows, times);
    try (ParquetCopy copy = write(spark, count, partitions)) {
      RankedDataset ours = onGpu(copy.read(), ranks);
      figures.time(loading(LOADING, ours, count), summing(SUMMING, ours, count));
    }
  }

  /** The first column's sum is known, so that results can be checked. */
  private ParquetCopy write(SparkSession spark, int count, int files) throws IOException {
    String[] columns =
        NAMES.stream()
            .map(name -> (name.equals("x0") ? "double(id) " : "rand() ") + name)
            .toArray(String[]::new);
    return ParquetCopy.of(spark.range(0, count, 1, files).selectExpr(columns), directory);
  }

  private static double sumOfIds(int count) {
    return count * (count - 1.0) / 2;
  }

  private static RankedDataset onGpu(Dataset<Row> input, int ranks) {
    RankedDataset ours = Collectives.on(input).ranks(ranks);
    if (!ours.allReduce(SUMS).queryExecution().executedPlan().toString().contains("GPU columns")) {
      throw new IllegalStateException("Add the RAPIDS Accelerator's jar, and its plugin.");
    }
    return ours;
  }

  private static Contender loading(String name, RankedDataset ranks, int count) {
    return Contender.checked(name, () -> load(ranks), (double) count * NAMES.size());
  }

  private static Contender summing(String name, RankedDataset ranks, int count) {
    return Contender.checked(name, () -> first(ranks.allReduce(SUMS)), sumOfIds(count));
  }

  private static double load(RankedDataset ranks) {
    return ranks
        .<Long>run(
            (comm, shard) -> NAMES.stream().mapToLong(name -> shard.column(name).count()).sum())
        .stream()
        .mapToDouble(Long::doubleValue)
        .sum();
  }

  private static double first(Dataset<Row> sums) {
    return sums.collectAsList().get(0).getDouble(0);
  }
}
