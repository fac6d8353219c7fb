package io.sparkcollectives.internal.linalg;

import io.sparkcollectives.api.ReduceOp;
import java.util.Arrays;
import java.util.OptionalInt;

/**
 * The weighted mean and spread of each feature, over all ranks' rows. As in MLlib's {@code
 * Summarizer}, rows of weight 0 do not count.
 *
 * @param count the rows of positive weight
 * @param meanRemainder what the true mean has beyond the nearest double
 * @param squaredDeviations the sum of w (x - mean)^2, which is exactly 0 for a constant feature
 */
public record ColumnMoments(
    long count,
    double weightSum,
    double weightSquareSum,
    double[] mean,
    double[] meanRemainder,
    double[] squaredDeviations) {
  /** The most that rounding leaves of a constant feature's squares, as a share of them. */
  private static final double ROUNDING = 1e-6;

  /**
   * Takes two passes, and is a step of its own. All ranks call it.
   *
   * @param weightColumn which of the matrix's columns has the weights, unless all are 1
   */
  public static ColumnMoments of(FeatureMatrix matrix, OptionalInt weightColumn) {
    return matrix.blas().comm().withRecovery(() -> compute(matrix, weightColumn));
  }

  /** Returns each feature's unbiased variance, as {@code Summarizer} defines it. */
  public double[] variance() {
    return Arrays.stream(squaredDeviations).map(this::varianceOf).toArray();
  }

  /** Returns that of any column of the same rows, from its squared deviations. */
  public double varianceOf(double squares) {
    double denominator = weightSum - weightSquareSum / weightSum;
    return denominator > 0 ? squares / denominator : 0;
  }

  private static ColumnMoments compute(FeatureMatrix matrix, OptionalInt weightColumn) {
    int width = matrix.width();
    double[] weights = sumWeights(matrix, weightColumn);
    double count = weights[0];
    double weightSum = weights[1];
    double[] mean = new double[width];
    double[] remainder = new double[width];
    double[] squares = new double[width];
    if (count > 0) {
      double[] rough = sumRows(matrix, weightColumn);
      Arrays.setAll(rough, i -> rough[i] / weightSum);
      double[] sums = sumDeviations(matrix, weightColumn, rough);
      for (int i = 0; i < width; i++) {
        double ofZeros =
            sums[3 * width + i] == count ? 0 : Math.max(0, weightSum - sums[2 * width + i]);
        double first = sums[i] - ofZeros * rough[i];
        double second = sums[width + i] + ofZeros * rough[i] * rough[i];
        // The deviations would sum to zero, but for the rounding of the mean, which this takes out.
        mean[i] = rough[i] + first / weightSum;
        remainder[i] = (rough[i] - mean[i]) + first / weightSum;
        double corrected = second - first / weightSum * first;
        squares[i] = corrected < ROUNDING * second ? 0 : corrected;
      }
    }
    return new ColumnMoments((long) count, weightSum, weights[2], mean, remainder, squares);
  }

  /** Returns the number of positive weights, their sum, and the sum of their squares. */
  private static double[] sumWeights(FeatureMatrix matrix, OptionalInt column) {
    double[] sums = new double[3];
    if (column.isEmpty()) {
      Arrays.fill(sums, matrix.rows());
    } else {
      matrix.forEachBlock(
          block -> {
            for (double weight : block.column(column.getAsInt()).toArray()) {
              sums[0] += weight > 0 ? 1 : 0;
              sums[1] += weight;
              sums[2] += weight * weight;
            }
          });
    }
    matrix.blas().comm().allReduce(sums, ReduceOp.SUM);
    return sums;
  }

  private static double[] sumRows(FeatureMatrix matrix, OptionalInt weightColumn) {
    Blas blas = matrix.blas();
    try (Doubles sums = blas.allocate(matrix.width());
        Doubles ones = blas.filled(matrix.maxBlockRows(), 1)) {
      matrix.forEachBlock(
          block -> {
            Doubles weights = block.column(weightColumn);
            block.addTransposed(weights == null ? ones : weights, 1, sums);
          });
      return blas.sumOverRanks(sums);
    }
  }

  private static double[] sumDeviations(
      FeatureMatrix matrix, OptionalInt weightColumn, double[] from) {
    Blas blas = matrix.blas();
    try (Doubles center = blas.copyOf(from);
        Doubles sums = blas.allocate(4L * matrix.width())) {
      matrix.forEachBlock(block -> block.addDeviations(center, block.column(weightColumn), sums));
      return blas.sumOverRanks(sums);
    }
  }
}
