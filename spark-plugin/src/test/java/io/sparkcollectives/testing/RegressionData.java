package io.sparkcollectives.testing;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** Seeded rows whose labels follow a linear model, with noise. */
public record RegressionData(RandomVectors vectors, double[] labels) {
  public static final StructType SCHEMA =
      new StructType()
          .add("features", SQLDataTypes.VectorType())
          .add("weight", "double")
          .add("label", "double");

  /**
   * Returns rows whose features differ in scale. Sometimes the last one is constant.
   *
   * @param classes 0 for labels that are any numbers, of which a few are far off
   */
  public static RegressionData of(Random random, int count, int width, int classes) {
    RandomVectors.Form[] forms = RandomVectors.Form.values();
    RandomVectors vectors =
        RandomVectors.of(random, forms[random.nextInt(forms.length)], count, width, 3);
    double[][] models = new double[Math.max(1, classes)][];
    for (int c = 0; c < models.length; c++) {
      models[c] = random.doubles(width, -0.3, 0.3).toArray();
    }
    double[] scales = random.doubles(width, -2, 2).map(Math::exp).toArray();
    boolean constant = width > 1 && random.nextInt(4) == 0;
    // MLlib's variance of a constant is exactly 0 only for a power of two.
    double value = random.nextInt(2) * 2;
    double[] labels = new double[count];
    for (int i = 0; i < count; i++) {
      double[] row = vectors.rows()[i];
      labels[i] = label(random, models, row, classes);
      for (int j = 0; j < width; j++) {
        row[j] = constant && j == width - 1 ? value : row[j] * scales[j];
      }
    }
    for (int c = 0; c < classes; c++) {
      labels[c] = c;
      vectors.weights()[c] = 1;
    }
    return new RegressionData(vectors, labels);
  }

  private static double label(Random random, double[][] models, double[] row, int classes) {
    int best = 0;
    double largest = Double.NEGATIVE_INFINITY;
    for (int c = 0; c < models.length; c++) {
      double margin = random.nextGaussian() * (random.nextInt(10) == 0 ? 10 : 1);
      for (int j = 0; j < row.length; j++) {
        margin += models[c][j] * row[j];
      }
      if (margin > largest) {
        largest = margin;
        best = c;
      }
    }
    return classes == 0 ? largest + 3 : best;
  }

  public Dataset<Row> toDataset(SparkSession spark, int partitions) {
    List<Row> rows = new ArrayList<>();
    for (int i = 0; i < labels.length; i++) {
      rows.add(RowFactory.create(vectors.vector(i), vectors.weights()[i], labels[i]));
    }
    return spark.createDataFrame(
        JavaSparkContext.fromSparkContext(spark.sparkContext()).parallelize(rows, partitions),
        SCHEMA);
  }

  @Override
  public String toString() {
    return vectors.toString();
  }
}
