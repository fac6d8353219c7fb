package io.sparkcollectives.examples.peers;

import static org.apache.spark.sql.functions.col;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.examples.cli.Options;
import java.util.Optional;
import java.util.Random;
import java.util.function.Supplier;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.stat.Summarizer;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** A whole job that sums cached rows of a million doubles, and brings the sum to the driver. */
final class JobBenchmark implements Benchmark {
  private static final int WIDTH = 1_000_000;

  private final int rowsPerRank;
  private final Optional<Integer> partitions;

  JobBenchmark(Options options) {
    rowsPerRank = rowsPerRank(options);
    partitions = options.integer("--partitions", 1);
  }

  static int rowsPerRank(Options options) {
    return options.integer("--rows-per-rank", 1).orElse(16);
  }

  @Override
  public void run(SparkSession spark, int ranks, Harness harness) {
    int rows = rowsPerRank * ranks;
    JavaRDD<double[]> arrays = arrays(spark, rows, partitions.orElse(ranks)).cache();
    Dataset<Row> vectors = vectors(spark, arrays).cache();
    // Internal rows spare the peer the making of a Row and a Vector.
    JavaRDD<double[]> ofColumn =
        vectors
            .queryExecution()
            .toRdd()
            .toJavaRDD()
            .map(row -> row.getStruct(0, 4).getArray(3).toDoubleArray());
    new TimingTable("a job, ranks: " + ranks)
        .add(
            rows + " rows",
            harness.warmAndRun(
                summing(
                    Timing.OURS,
                    rows,
                    () ->
                        first(Collectives.on(vectors).ranks(ranks).allReduce(Reduction.sum("x")))),
                summing("Summarizer", rows, () -> first(vectors.select(Summarizer.sum(col("x"))))),
                summing("treeAggregate", rows, () -> TreeSum.of(ofColumn)),
                summing("treeAggregate on cached arrays", rows, () -> TreeSum.of(arrays)),
                Harness.Contender.scanning(vectors)));
    vectors.unpersist(true);
    arrays.unpersist(true);
  }

  static JavaRDD<double[]> arrays(SparkSession spark, int rows, int partitions) {
    return spark.range(0, rows, 1, partitions).javaRDD().map(JobBenchmark::row);
  }

  static Dataset<Row> vectors(SparkSession spark, JavaRDD<double[]> arrays) {
    return spark.createDataFrame(
        arrays.map(values -> RowFactory.create(Vectors.dense(values))),
        new StructType().add("x", SQLDataTypes.VectorType()));
  }

  private static double[] row(long seed) {
    double[] values = new Random(seed).doubles(WIDTH).toArray();
    values[WIDTH - 1] = 1;
    return values;
  }

  private static double[] first(Dataset<Row> sums) {
    return sums.collectAsList().get(0).<Vector>getAs(0).toArray();
  }

  private static Harness.Contender summing(String name, int rows, Supplier<double[]> sum) {
    return Harness.Contender.timing(name, () -> Benchmark.check(name, sum.get()[WIDTH - 1], rows));
  }
}
