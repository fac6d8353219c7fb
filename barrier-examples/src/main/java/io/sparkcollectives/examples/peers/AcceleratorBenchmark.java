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
final class AcceleratorBenchmark implements Benchmark {
  private static final List<String> NAMES = IntStream.range(0, 16).mapToObj(i -> "x" + i).toList();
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
    // The first column's sum is known, so that results can be checked.
    String[] columns =
        NAMES.stream()
            .map(name -> (name.equals("x0") ? "double(id) " : "rand() ") + name)
            .toArray(String[]::new);
    for (int files : List.of(partitions, ranks)) {
      try (ParquetCopy copy =
          ParquetCopy.of(spark.range(0, rows, 1, files).selectExpr(columns), directory)) {
        compare(copy.read(), ranks, harness, "ranks: %d, partitions: %d".formatted(ranks, files));
      }
    }
  }

  private void compare(Dataset<Row> input, int ranks, Harness harness, String title) {
    RankedDataset ours = Collectives.on(input).ranks(ranks);
    Reduction[] sums = NAMES.stream().map(Reduction::sum).toArray(Reduction[]::new);
    if (!ours.allReduce(sums).queryExecution().executedPlan().toString().contains("GPU columns")) {
      throw new IllegalStateException("Add the RAPIDS Accelerator's jar, and its plugin.");
    }
    Column[] theirs = NAMES.stream().map(name -> sum(name)).toArray(Column[]::new);
    double total = rows * (rows - 1.0) / 2;
    Contender peer = Contender.checked(PEER, () -> first(input.select(theirs)), total);
    TimingTable table = new TimingTable(title);
    table.add(
        "Parquet into GPU columns",
        harness.warmAndRun(
            Contender.checked(Timing.OURS, () -> load(ours), (double) rows * NAMES.size()), peer));
    table.add(
        "allReduce of the sums",
        harness.warmAndRun(
            Contender.checked(Timing.OURS, () -> first(ours.allReduce(sums)), total), peer));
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
