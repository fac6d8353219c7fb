package io.sparkcollectives.internal.ml.linear;

import java.io.Serializable;
import java.util.Arrays;

/**
 * The elastic net's penalty on coefficients of standardized features.
 *
 * @param standardization if false, the penalty is that of the features' own coefficients
 */
record Regularization(double regParam, double elasticNetParam, boolean standardization)
    implements Serializable {
  /** Returns the penalty that has the same effect on labels which were divided by {@code scale}. */
  Regularization dividedBy(double scale) {
    return new Regularization(regParam / scale, elasticNetParam, standardization);
  }

  boolean hasL1() {
    return regParam != 0 && elasticNetParam != 0;
  }

  /** Returns each feature's factor on the magnitude of its coefficients. */
  double[] l1(double[] inverseStd) {
    double factor = regParam * elasticNetParam;
    return Arrays.stream(inverseStd).map(s -> standardization ? factor : factor * s).toArray();
  }

  /** Returns each feature's factor on half the square of its coefficients. */
  double[] l2(double[] inverseStd) {
    double factor = regParam * (1 - elasticNetParam);
    return Arrays.stream(inverseStd).map(s -> standardization ? factor : factor * s * s).toArray();
  }
}
