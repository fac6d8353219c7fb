package io.sparkcollectives.internal.ml.pca;

import io.sparkcollectives.internal.linalg.ColumnMoments;
import io.sparkcollectives.internal.linalg.Eigenpairs;
import io.sparkcollectives.internal.linalg.FeatureMatrix;
import io.sparkcollectives.internal.linalg.Gram;
import io.sparkcollectives.internal.ml.InvalidInputException;
import java.io.Serializable;
import java.util.Arrays;
import java.util.OptionalInt;
import java.util.stream.IntStream;

/**
 * The mean of all ranks' rows, and their covariance as a sample.
 *
 * @param packed the lower triangle, row after row
 */
public record Covariance(double[] mean, double[] packed) implements Serializable {
  /** All ranks call it, and get the same. */
  public static Covariance of(FeatureMatrix rows) {
    ColumnMoments moments = ColumnMoments.of(rows, OptionalInt.empty());
    long count = moments.count();
    if (count < 2) {
      throw new InvalidInputException(
          "Cannot compute the covariance of a matrix with <= 1 row. It has " + count + ".");
    }
    double[] packed = Gram.of(rows, OptionalInt.empty(), moments.mean());
    double[] remainder = moments.meanRemainder();
    double[] squares = moments.squaredDeviations();
    for (int i = 0, at = 0; i < rows.width(); i++) {
      for (int j = 0; j <= i; j++, at++) {
        boolean constant = squares[i] == 0 || squares[j] == 0;
        packed[at] =
            constant ? 0 : (packed[at] - count * remainder[i] * remainder[j]) / (count - 1.0);
      }
    }
    return new Covariance(moments.mean(), packed);
  }

  public double variance(int feature) {
    return packed[Gram.rowStart(feature) + feature];
  }

  public double totalVariance() {
    return IntStream.range(0, mean.length).mapToDouble(this::variance).sum();
  }

  /**
   * Returns the first principal axes, and their shares of the {@link #totalVariance}, which must be
   * finite. If it is 0, the shares are NaN, as in MLlib.
   */
  public Eigenpairs components(int count) {
    double total = totalVariance();
    double[][] shares = new double[mean.length][];
    for (int i = 0; i < shares.length; i++) {
      shares[i] = Arrays.copyOfRange(packed, Gram.rowStart(i), Gram.rowStart(i + 1));
      for (int j = 0; j <= i && total > 0; j++) {
        shares[i][j] /= total;
      }
    }
    Eigenpairs found = Eigenpairs.largest(count, shares);
    Arrays.setAll(found.values(), i -> total > 0 ? Math.max(0, found.values()[i]) : Double.NaN);
    return found;
  }
}
