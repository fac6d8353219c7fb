package io.sparkcollectives.internal.ml.linear;

import io.sparkcollectives.internal.ml.InvalidInputException;
import java.io.Serializable;
import java.util.Arrays;
import org.apache.spark.ml.linalg.Matrix;
import org.apache.spark.ml.linalg.Vector;
import org.jspecify.annotations.Nullable;

/**
 * The lower or the upper bounds of a logistic regression.
 *
 * @param none the infinity that stands for no bound
 */
record Bounds(@Nullable Matrix coefficients, @Nullable Vector intercepts, double none)
    implements Serializable {
  boolean isSet() {
    return coefficients != null || intercepts != null;
  }

  boolean limitsIntercepts() {
    return intercepts != null && Arrays.stream(intercepts.toArray()).anyMatch(b -> b != none);
  }

  /** Returns a bound for each coefficient, row after row, and then for each intercept. */
  double[] flattened(int outputs, int width) {
    if ((coefficients != null
            && (coefficients.numRows() != outputs || coefficients.numCols() != width))
        || (intercepts != null && intercepts.size() != outputs)) {
      throw new InvalidInputException(
          "The bounds must be for %d x %d coefficients and %d intercepts."
              .formatted(outputs, width, outputs));
    }
    double[] bounds = new double[outputs * (width + 1)];
    Arrays.fill(bounds, none);
    if (coefficients != null) {
      System.arraycopy(coefficients.transpose().toArray(), 0, bounds, 0, outputs * width);
    }
    if (intercepts != null) {
      System.arraycopy(intercepts.toArray(), 0, bounds, outputs * width, outputs);
    }
    return bounds;
  }

  /** Returns the bounds on a point of an objective. */
  double[] on(MeanLoss objective) {
    double[] std = objective.standardization().std();
    double[] bounds =
        Arrays.copyOf(flattened(objective.outputs(), std.length), objective.parameters());
    for (int i = 0; i < objective.coefficients(); i++) {
      if (Double.isFinite(bounds[i])) {
        bounds[i] *= std[i % std.length];
      }
    }
    return bounds;
  }
}
