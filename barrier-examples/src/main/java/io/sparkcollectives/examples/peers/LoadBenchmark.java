package io.sparkcollectives.examples.peers;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.api.RankFunction;
import io.sparkcollectives.examples.cli.Options;
import java.io.IOException;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/**
 * A whole job that makes device columns of all its input, beside one in which Spark only turns that
 * input into rows.
 */
final class LoadBenchmark implements Benchmark {
  private static final int WIDTH = 1000;
  private static final int SCALARS = 10;
  private static final StructType COUNT = StructType.fromDDL("elements long");

  private final long elementsPerRank;
  private final String directory;

  LoadBenchmark(Options options) {
    elementsPerRank =
        options.integer("--megabytes-per-rank", 1).orElse(320) * 1_000_000L / Double.BYTES;
    directory = Benchmark.sharedDirectory(options);
  }

  @Override
  public void run(SparkSession spark, int ranks, Harness harness) throws IOException {
    long elements = elementsPerRank * ranks;
    String[] scalars =
        IntStream.range(0, SCALARS).mapToObj(i -> "rand(" + i + ") x" + i).toArray(String[]::new);
    TimingTable table =
        new TimingTable(
            "loading %d MB a rank".formatted(elementsPerRank * Double.BYTES / 1_000_000));
    compare(
        "arrays of " + WIDTH,
        spark
            .range(0, elements / WIDTH, 1, ranks)
            .selectExpr("transform(sequence(1, " + WIDTH + "), i -> id + i / 7d) x"),
        ranks,
        harness,
        table);
    compare(
        SCALARS + " columns",
        spark.range(0, elements / SCALARS, 1, ranks).selectExpr(scalars),
        ranks,
        harness,
        table);
  }

  private void compare(
      String shape, Dataset<Row> rows, int ranks, Harness harness, TimingTable table)
      throws IOException {
    table.add(shape + ", cached", timings(rows.cache(), ranks, harness));
    try (ParquetCopy parquet = ParquetCopy.of(rows, directory)) {
      rows.unpersist(true);
      table.add(shape + ", Parquet", timings(parquet.read(), ranks, harness));
    }
  }

  private List<Timing> timings(Dataset<Row> rows, int ranks, Harness harness) {
    RankFunction columns =
        (comm, shard) -> {
          long count =
              Stream.of(shard.schema().fieldNames())
                  .mapToLong(name -> shard.column(name).count())
                  .sum();
          return List.of(RowFactory.create(count)).iterator();
        };
    return harness.warmAndRun(
        Harness.Contender.timing(
            Timing.OURS,
            () ->
                Collectives.on(rows)
                    .ranks(ranks)
                    .mapRanks(COUNT, columns)
                    .collectAsList()
                    .forEach(
                        row ->
                            Benchmark.check(
                                Timing.OURS, (double) row.getLong(0), (double) elementsPerRank))),
        Harness.Contender.scanning(rows));
  }
}
