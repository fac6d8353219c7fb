package io.sparkcollectives.examples.peers;

import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.concat;
import static org.apache.spark.sql.functions.slice;

import io.sparkcollectives.examples.cli.ExampleException;
import io.sparkcollectives.examples.cli.Options;
import io.sparkcollectives.examples.input.Features;
import io.sparkcollectives.ml.LinearRegression;
import io.sparkcollectives.ml.LogisticRegression;
import java.util.Locale;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * A regression of one of the input's columns on the others. Its result is its objective's history.
 */
abstract class RegressionBenchmark extends FitBenchmark<double[]> {
  /** Rounding lets two runs of a hundred iterations drift apart. */
  private static final double OBJECTIVE_TOLERANCE = 1e-3;

  final int iterations;
  private final String label;

  private RegressionBenchmark(Options options) {
    super(options);
    iterations = options.integer("--max-iter", 1).orElse(100);
    label = options.text("--label").orElse("label");
  }

  @Override
  final Dataset<Row> columnsOf(Features input) {
    int at = input.names().indexOf(label);
    if (at < 0) {
      throw new ExampleException("The input has no column " + label + ". Name one with --label.");
    }
    Column values = col(Features.VALUES);
    Column others = concat(slice(values, 1, at), slice(values, at + 2, input.names().size()));
    return input.rows().select(others.as(Features.VALUES), values.getItem(at).as("label"));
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
    Logistic(Options options) {
      super(options);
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
      estimator.setRegParam(0.01).setElasticNetParam(0.5).setSolver(solver).setMaxIter(iterations);
      return estimator.fit(rows).summary().objectiveHistory();
    }
  }
}
