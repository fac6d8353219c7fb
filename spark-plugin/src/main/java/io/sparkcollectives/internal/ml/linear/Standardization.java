package io.sparkcollectives.internal.ml.linear;

import io.sparkcollectives.internal.linalg.ColumnMoments;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The change of variables under which MLlib optimizes: features are divided by their standard
 * deviations, and may be centered. It is applied to the model, so the rows stay as they are.
 *
 * <p>Parameters are a row of coefficients for each output, and then an offset for each.
 *
 * @param inverseStd 0 for a constant feature, whose coefficients are therefore 0
 * @param center the features' means, or zeros
 */
record Standardization(double[] std, double[] inverseStd, double[] center) {
  static Standardization of(double[] mean, double[] variance, boolean centered) {
    double[] std = Arrays.stream(variance).map(Math::sqrt).toArray();
    return new Standardization(
        std,
        Arrays.stream(std).map(s -> s == 0 ? 0 : 1 / s).toArray(),
        centered ? mean : new double[mean.length]);
  }

  /** Returns a warning if a fit without an intercept could have used a constant feature as one. */
  static List<String> constantFeatureWarning(ColumnMoments moments) {
    return IntStream.range(0, moments.mean().length)
        .filter(j -> moments.squaredDeviations()[j] == 0 && moments.mean()[j] != 0)
        .limit(1)
        .mapToObj(
            j -> "Feature %d is constant, so its coefficient is 0. Set fitIntercept.".formatted(j))
        .toList();
  }

  int width() {
    return std.length;
  }

  /** Returns the parameters that give the features as they are the same margins. */
  double[] toOriginal(double[] standardized, int outputs) {
    int width = width();
    double[] original = standardized.clone();
    for (int c = 0; c < outputs; c++) {
      double atCenter = 0;
      for (int j = 0; j < width; j++) {
        original[c * width + j] *= inverseStd[j];
        atCenter += original[c * width + j] * center[j];
      }
      original[outputs * width + c] -= atCenter;
    }
    return original;
  }

  /** Is the inverse of {@link #toOriginal}, but for constant features, which it leaves out. */
  double[] toStandardized(double[] original, int outputs) {
    int width = width();
    double[] standardized = original.clone();
    for (int c = 0; c < outputs; c++) {
      for (int j = 0; j < width; j++) {
        standardized[c * width + j] *= std[j];
        standardized[outputs * width + c] +=
            standardized[c * width + j] * inverseStd[j] * center[j];
      }
    }
    return standardized;
  }
}
