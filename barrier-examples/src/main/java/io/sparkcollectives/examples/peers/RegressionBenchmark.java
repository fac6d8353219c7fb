package io.sparkcollectives.examples.peers;

import static org.apache.spark.sql.functions.col;

import io.sparkcollectives.examples.cli.Options;
import io.sparkcollectives.examples.input.Features;
import io.sparkcollectives.ml.LinearRegression;
import io.sparkcollectives.ml.LogisticRegression;
import java.util.Locale;
import java.util.Optional;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * A regression of Fashion-MNIST's labels on its pixels, or without {@code --input} on a few made-up
 * rows. A fit's result is its objective's history.
 */
abstract class RegressionBenchmark extends FitBenchmark<double[]> {
  /** Rounding lets two runs of a hundred iterations drift apart. */
  private static final double OBJECTIVE_TOLERANCE = 1e-3;

  private final Optional<String> path;

  private RegressionBenchmark(Options options) {
    super(options);
    path = options.text("--input");
  }

  @Override
  final Dataset<Row> read(SparkSession spark) {
    Dataset<Row> images =
        path.isPresent()
            ? spark.read().parquet(path.get())
            : spark
                .range(1000)
                .selectExpr("id % 3 label", "array(id % 5, id % 7, id % 3 + id % 11) pixels");
    return images.select(
        col("pixels").cast("array<double>").as(Features.VALUES), col("label").cast("double"));
  }

  @Override
  final String compare(double[] ours, double[] mllib) {
    double reached = ours[ours.length - 1];
    double expected = mllib[mllib.length - 1];
    String sentence =
        String.format(
            Locale.ROOT,
            "The objective is %.6f after %d iterations, and MLlib's %.6f after %d.",
            reached,
            ours.length - 1,
            expected,
            mllib.length - 1);
    if (!(Math.abs(reached - expected) <= OBJECTIVE_TOLERANCE * expected)) {
      throw new IllegalStateException(sentence);
    }
    return sentence;
  }

  /** Logistic regression with an L2 penalty. */
  static final class Logistic extends RegressionBenchmark {
    private final int iterations;

    Logistic(Options options) {
      super(options);
      iterations = options.integer("--max-iter", 1).orElse(100);
    }

    @Override
    String work() {
      return "logistic regression, %d iterations".formatted(iterations);
    }

    @Override
    double[] fitOurs(Dataset<Row> rows, int ranks) {
      return fit(new LogisticRegression().setRanks(ranks), rows);
    }

    @Override
    double[] fitMllib(Dataset<Row> rows) {
      return fit(new org.apache.spark.ml.classification.LogisticRegression(), rows);
    }

    private double[] fit(
        org.apache.spark.ml.classification.LogisticRegression estimator, Dataset<Row> rows) {
      estimator.setRegParam(0.001).setMaxIter(iterations).setTol(0);
      return estimator.fit(rows).summary().objectiveHistory();
    }
  }

  /** Linear regression with an elastic net. */
  static final class Linear extends RegressionBenchmark {
    private final String solver;

    Linear(Options options) {
      super(options);
      solver = options.text("--solver").orElse("auto");
    }

    @Override
    String work() {
      return "linear regression with elastic net, solver " + solver;
    }

    @Override
    double[] fitOurs(Dataset<Row> rows, int ranks) {
      return fit(new LinearRegression().setRanks(ranks), rows);
    }

    @Override
    double[] fitMllib(Dataset<Row> rows) {
      return fit(new org.apache.spark.ml.regression.LinearRegression(), rows);
    }

    private double[] fit(
        org.apache.spark.ml.regression.LinearRegression estimator, Dataset<Row> rows) {
      estimator.setRegParam(0.01).setElasticNetParam(0.5).setSolver(solver);
      return estimator.fit(rows).summary().objectiveHistory();
    }
  }
}
