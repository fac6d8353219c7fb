package io.sparkcollectives.examples.pca;

import io.sparkcollectives.examples.cli.ExampleException;
import io.sparkcollectives.internal.linalg.Eigenpairs;
import io.sparkcollectives.internal.ml.pca.Covariance;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.commons.math3.linear.MatrixUtils;

/**
 * A principal component.
 *
 * @param ratio its share of the variance of all features
 * @param axis of length 1, and turned so that its largest weight is positive
 */
record PrincipalComponent(double variance, double ratio, double[] axis) {
  /** Rounding is relative to all variance. At this share, an axis keeps about six digits. */
  private static final double LEAST_SHARE = 1e-10;

  /** Returns the components with the most variance. */
  static List<PrincipalComponent> first(int count, Covariance covariance, List<String> names) {
    int width = names.size();
    double total = covariance.totalVariance();
    if (!Double.isFinite(total)) {
      throw new ExampleException("The variance overflows a double. Scale the input down.");
    }
    if (total < Double.MIN_NORMAL) {
      throw new ExampleException(
          "The input has no variance: every feature is constant, or too small to be squared.");
    }
    Eigenpairs found = covariance.components(count);
    List<PrincipalComponent> components = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      double ratio = found.values()[i];
      if (ratio < LEAST_SHARE) {
        checkNoFeatureIsLost(i, covariance, names);
      }
      double[] axis = Arrays.copyOfRange(found.vectors(), i * width, (i + 1) * width);
      components.add(new PrincipalComponent(ratio * total, ratio, axis));
    }
    return components;
  }

  /** Past the resolved components, all is zero up to rounding, unless a feature is that small. */
  private static void checkNoFeatureIsLost(
      int resolved, Covariance covariance, List<String> names) {
    double total = covariance.totalVariance();
    double[] own =
        IntStream.range(0, names.size()).mapToDouble(i -> covariance.variance(i) / total).toArray();
    for (int i = 0; i < own.length; i++) {
      if (own[i] > 0 && own[i] < LEAST_SHARE) {
        throw new ExampleException(
            ("Component %d is lost in rounding: '%s' varies far more than '%s'. Scale the features"
                    + " alike, leave one out, or give --components %d.")
                .formatted(
                    resolved + 1,
                    names.get(MatrixUtils.createRealVector(own).getMaxIndex()),
                    names.get(i),
                    resolved));
      }
    }
  }
}
