package io.sparkcollectives.internal.linalg;

import static io.sparkcollectives.internal.linalg.HostBlas.NETLIB;

import java.util.Arrays;
import java.util.concurrent.CancellationException;

/**
 * A symmetric matrix after Householder's reduction. Java's LAPACK has that too, but it does not use
 * Spark's BLAS, and would take longer than all the rest of a PCA.
 *
 * @param reflections each row's v, of which I - vv' has cleared that row
 */
record Tridiagonal(double[] diagonal, double[] beside, double[][] reflections) {
  /** Takes over the rows of a lower triangle. */
  static Tridiagonal of(double[][] lower) {
    int order = lower.length;
    Tridiagonal reduced = new Tridiagonal(new double[order], new double[order], lower);
    // A reflection subtracts vw' + wv'. Each pass does that for the last one, and finds the next w.
    double[] v = new double[order];
    double[] w = new double[order];
    for (int row = order - 1; row > 0; row--) {
      checkInterrupt();
      subtract(lower[row], v, w, 0, new double[row + 1]);
      reduced.diagonal[row] = lower[row][row];
      double[] next = Arrays.copyOf(lower[row], row);
      reduced.beside[row - 1] = toReflection(next);
      lower[row] = next;
      double[] product = new double[row];
      for (int i = 0; i < row; i++) {
        subtract(lower[i], v, w, next[i], product);
        product[i] += NETLIB.ddot(i, lower[i], 1, next, 1);
      }
      NETLIB.daxpy(row, -NETLIB.ddot(row, next, 1, product, 1) / 2, next, 1, product, 1);
      v = next;
      w = product;
    }
    reduced.diagonal[0] = lower[0][0] - 2 * v[0] * w[0];
    return reduced;
  }

  /** Subtracts a row of vw' + wv', and adds a multiple of what is left to {@code sum}. */
  private static void subtract(double[] row, double[] v, double[] w, double factor, double[] sum) {
    double ownV = v[row.length - 1];
    double ownW = w[row.length - 1];
    for (int j = 0; j < row.length; j++) {
      double left = row[j] - ownV * w[j] - ownW * v[j];
      row[j] = left;
      sum[j] += factor * left;
    }
  }

  /**
   * Turns x into the v that clears all of it but its last element, and returns what that becomes.
   */
  private static double toReflection(double[] x) {
    int last = x.length - 1;
    double largest = Arrays.stream(x).map(Math::abs).max().orElseThrow();
    if (largest == 0) {
      return 0;
    }
    Arrays.setAll(x, i -> x[i] / largest);
    double norm = Math.copySign(Math.sqrt(NETLIB.ddot(x.length, x, 1, x, 1)), x[last]);
    x[last] += norm;
    NETLIB.dscal(x.length, 1 / Math.sqrt(norm * x[last]), x, 1);
    return -norm * largest;
  }

  /** Turns an eigenvector of this matrix into one of the original. */
  void transformBack(double[] vector) {
    checkInterrupt();
    for (int row = 1; row < vector.length; row++) {
      NETLIB.daxpy(
          row, -NETLIB.ddot(row, reflections[row], 1, vector, 1), reflections[row], 1, vector, 1);
    }
  }

  private static void checkInterrupt() {
    if (Thread.currentThread().isInterrupted()) {
      throw new CancellationException("Finding the eigenvectors was interrupted.");
    }
  }
}
