package io.sparkcollectives.testing;

import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** Seeded rows of features around a few centers, each with a weight, of which some are 0. */
public record RandomVectors(Form form, double[][] rows, double[] weights) {
  /** How the vectors are stored. Sparse ones are mostly zeros. */
  public enum Form {
    DENSE,
    SPARSE,
    MIXED
  }

  private static final StructType SCHEMA =
      new StructType().add("features", SQLDataTypes.VectorType()).add("weight", "double");

  /** The first feature is never zero, so no row is. */
  public static RandomVectors of(Random random, Form form, int count, int width, int clusters) {
    double[][] centers = new double[clusters][];
    Arrays.setAll(centers, i -> random.doubles(width, -5, 5).toArray());
    double[][] rows = new double[count][width];
    for (double[] row : rows) {
      double[] center = centers[random.nextInt(clusters)];
      Arrays.setAll(
          row,
          i ->
              form == Form.DENSE || i == 0 || random.nextInt(8) == 0
                  ? center[i] + random.nextGaussian()
                  : 0);
    }
    return new RandomVectors(
        form, rows, random.doubles(count, -0.3, 3).map(weight -> Math.max(0, weight)).toArray());
  }

  public int width() {
    return rows[0].length;
  }

  public Vector vector(int row) {
    Vector dense = Vectors.dense(rows[row]);
    return form == Form.DENSE || (form == Form.MIXED && row % 16 == 0) ? dense : dense.toSparse();
  }

  /** Returns the columns {@code features} and {@code weight}, in consecutive partitions. */
  public Dataset<Row> toDataset(SparkSession spark, int partitions) {
    List<Row> all =
        IntStream.range(0, rows.length)
            .mapToObj(i -> RowFactory.create(vector(i), weights[i]))
            .toList();
    return spark.createDataFrame(
        JavaSparkContext.fromSparkContext(spark.sparkContext()).parallelize(all, partitions),
        SCHEMA);
  }

  @Override
  public String toString() {
    return "%d %s rows of %d".formatted(rows.length, form, width());
  }
}
