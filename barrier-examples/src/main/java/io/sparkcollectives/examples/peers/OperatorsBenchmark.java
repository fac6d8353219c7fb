package io.sparkcollectives.examples.peers;

import static io.sparkcollectives.examples.peers.Harness.Contender.checked;
import static io.sparkcollectives.examples.peers.Harness.readToEnd;
import static org.apache.spark.ml.functions.array_to_vector;
import static org.apache.spark.sql.functions.broadcast;
import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.sum;
import static org.apache.spark.sql.functions.udf;
import static org.apache.spark.sql.types.DataTypes.FloatType;
import static org.apache.spark.sql.types.DataTypes.createArrayType;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.RankFunction;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.examples.cli.Options;
import java.io.IOException;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.DoubleSupplier;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.stat.Summarizer;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF1;

/** Each Dataset operator beside what a Spark user would write, on an input of many partitions. */
final class OperatorsBenchmark implements Benchmark {
  private static final int WIDTH = 128;
  static final int REDUCTIONS = 1000;

  private final int rows;
  private final int partitions;
  private final String directory;

  OperatorsBenchmark(Options options) {
    rows = rows(options);
    partitions = partitions(options);
    directory = Benchmark.sharedDirectory(options);
  }

  static int rows(Options options) {
    return options.integer("--rows", 4).orElse(2_000_000);
  }

  static int partitions(Options options) {
    return options.integer("--partitions", 1).orElse(14);
  }

  @Override
  public void run(SparkSession spark, int ranks, Harness harness) throws IOException {
    Dataset<Row> features = features(spark, rows, partitions);
    Dataset<Row> labels = labels(spark, rows, partitions);
    Comparisons compare = new Comparisons(ranks, harness);
    try (ParquetCopy parquet = ParquetCopy.of(features, directory)) {
      compare.meanAndVariance(features);
      compare.sumOfOneColumn(labels);
      compare.withMean(features);
      compare.allGather(labels);
      compare.loading("cached rows into a column", features);
      features.unpersist(true);
      compare.loading("Parquet into a column", parquet.read());
      compare.planning(spark);
    } finally {
      labels.unpersist(true);
    }
  }

  /** The first element is 0 and 1 in turn, so that results can be checked. */
  static Dataset<Row> features(SparkSession spark, int rows, int partitions) {
    UDF1<Long, float[]> row = OperatorsBenchmark::row;
    return spark
        .range(0, rows, 1, partitions)
        .select(udf(row, createArrayType(FloatType, false)).apply(col("id")).as("x"))
        .cache();
  }

  private static float[] row(long id) {
    SplittableRandom random = new SplittableRandom(id);
    float[] values = new float[WIDTH];
    values[0] = (float) (id % 2);
    for (int i = 1; i < WIDTH; i++) {
      values[i] = random.nextFloat(-2, 2);
    }
    return values;
  }

  /** Returns half as many rows, with a string. */
  static Dataset<Row> labels(SparkSession spark, int rows, int partitions) {
    return spark
        .range(0, rows / 2, 1, partitions)
        .selectExpr("id", "concat('row ', id) text")
        .cache();
  }

  static Dataset<Row> oneRow(SparkSession spark, int columns) {
    return spark
        .range(1)
        .select(
            IntStream.range(0, columns)
                .mapToObj(i -> col("id").as("x" + i))
                .toArray(Column[]::new));
  }

  private final class Comparisons {
    private final int ranks;
    private final Harness harness;

    Comparisons(int ranks, Harness harness) {
      this.ranks = ranks;
      this.harness = harness;
    }

    private RankedDataset on(Dataset<Row> input) {
      return Collectives.on(input).ranks(ranks);
    }

    private void compare(
        String work, double expected, DoubleSupplier ours, String name, DoubleSupplier peer) {
      new TimingTable("ranks: %d, partitions: %d".formatted(ranks, partitions))
          .add(
              work,
              harness.warmAndRun(
                  checked(Timing.OURS, ours, expected), checked(name, peer, expected)));
    }

    void meanAndVariance(Dataset<Row> features) {
      Column summary = Summarizer.metrics("variance", "mean").summary(array_to_vector(col("x")));
      double ones = Math.floor(rows / 2.0);
      compare(
          "mean and variance",
          ones * (1 - ones / rows) / (rows - 1),
          () ->
              only(on(features).allReduce(Reduction.variance("x"), Reduction.mean("x")))
                  .<Double>getList(0)
                  .get(0),
          "Summarizer",
          () -> only(features.select(summary)).getStruct(0).<Vector>getAs(0).apply(0));
    }

    void sumOfOneColumn(Dataset<Row> labels) {
      double count = Math.floor(rows / 2.0);
      compare(
          "the sum of one column",
          count * (count - 1) / 2,
          () -> (double) only(on(labels).allReduce(Reduction.sum("id"))).getLong(0),
          "Spark SQL",
          () -> (double) only(labels.agg(sum("id"))).getLong(0));
    }

    void withMean(Dataset<Row> features) {
      Column mean = Summarizer.mean(array_to_vector(col("x"))).as("mean");
      compare(
          "withAllReduce of a mean",
          rows,
          () -> readToEnd(on(features).withAllReduce(Reduction.mean("x"))),
          "a cross join with Summarizer",
          () -> readToEnd(features.crossJoin(features.select(mean))));
    }

    void allGather(Dataset<Row> labels) {
      Dataset<Row> eachRank = labels.sparkSession().range(0, ranks, 1, ranks).toDF("rank");
      compare(
          "allGather with a string",
          Math.floor(rows / 2.0) * ranks,
          () -> readToEnd(on(labels).allGather()),
          "a broadcast join",
          () -> readToEnd(eachRank.crossJoin(broadcast(labels))));
    }

    void loading(String work, Dataset<Row> features) {
      RankFunction column =
          (comm, shard) -> List.of(RowFactory.create(shard.column("x").count() / WIDTH)).iterator();
      compare(
          work,
          rows,
          () ->
              on(features).mapRanks("rows bigint", column).collectAsList().stream()
                  .mapToDouble(row -> (double) row.getLong(0))
                  .sum(),
          "Spark's scan alone",
          () -> readToEnd(features));
    }

    void planning(SparkSession spark) {
      Dataset<Row> wide = oneRow(spark, REDUCTIONS);
      List<String> names = List.of(wide.columns());
      Reduction[] reductions = names.stream().map(Reduction::sum).toArray(Reduction[]::new);
      Column[] others = names.stream().skip(1).map(name -> sum(name)).toArray(Column[]::new);
      compare(
          "building " + REDUCTIONS + " reductions",
          REDUCTIONS,
          () -> on(wide).withAllReduce(reductions).schema().size() - REDUCTIONS,
          "agg",
          () -> wide.agg(sum(names.get(0)), others).schema().size());
    }
  }

  private static Row only(Dataset<Row> result) {
    return result.collectAsList().get(0);
  }
}
