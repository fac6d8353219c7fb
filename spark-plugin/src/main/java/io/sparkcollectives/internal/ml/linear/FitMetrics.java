package io.sparkcollectives.internal.ml.linear;

import io.sparkcollectives.internal.linalg.ColumnMoments;
import io.sparkcollectives.internal.ml.linear.LabeledRows.LabelMoments;
import java.io.Serializable;
import java.util.Arrays;

/** How well a linear regression fits its rows, as MLlib's {@code RegressionMetrics} defines it. */
record FitMetrics(
    long rows,
    double explainedVariance,
    double meanAbsoluteError,
    double meanSquaredError,
    double r2)
    implements Serializable {

  /** Takes one pass. All ranks call it, inside a step. */
  static FitMetrics of(
      LossPass pass,
      LinearSolution solution,
      boolean fitIntercept,
      ColumnMoments moments,
      LabelMoments labels) {
    int width = solution.coefficients().length;
    double[] model = Arrays.copyOf(solution.coefficients(), width + 1);
    // Less the labels' mean, a margin's square is the variance that it explains.
    model[width] = solution.intercept() - labels.mean();
    double[] sums = pass.sum(RowLoss.squared(labels.mean(), 1), model).statistics();

    double weight = moments.weightSum();
    double squaredErrors = 2 * sums[0];
    double totalSquares =
        fitIntercept
            ? moments.varianceOf(labels.squaredDeviations()) * (weight - 1)
            : labels.squaredDeviations() + weight * labels.mean() * labels.mean();
    return new FitMetrics(
        moments.count(),
        sums[2] / weight,
        sums[1] / weight,
        squaredErrors / weight,
        1 - squaredErrors / totalSquares);
  }
}
