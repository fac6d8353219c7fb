package io.sparkcollectives.internal.linalg;

import static io.sparkcollectives.internal.linalg.Gram.rowStart;
import static io.sparkcollectives.internal.linalg.HostBlas.NETLIB;

import dev.ludovic.netlib.lapack.LAPACK;
import java.util.Arrays;
import java.util.concurrent.CancellationException;
import org.netlib.util.intW;

/**
 * The largest eigenvalues of a symmetric matrix, in falling order, and their vectors.
 *
 * @param vectors one after the other, each of length 1 and with its largest element positive
 */
public record Eigenpairs(double[] values, double[] vectors) {
  /**
   * Takes LAPACK's way, through a tridiagonal matrix. Java's LAPACK would spend most of its time
   * getting there, because it does not use Spark's BLAS, so that step is taken here.
   *
   * @param packed the lower triangle row after row, finite and of modest size. It is overwritten.
   */
  public static Eigenpairs largest(int count, int order, double[] packed) {
    double[] diagonal = new double[order];
    double[] beside = new double[order];
    for (int row = order - 1; row >= 0; row--) {
      if (Thread.currentThread().isInterrupted()) {
        throw new CancellationException("Finding the eigenvectors was interrupted.");
      }
      diagonal[row] = packed[rowStart(row) + row];
      if (row > 0) {
        beside[row - 1] = eliminate(packed, row);
      }
    }
    Eigenpairs rising = ofTridiagonal(count, diagonal, beside);
    Eigenpairs falling = new Eigenpairs(new double[count], new double[count * order]);
    for (int i = 0; i < count; i++) {
      falling.values[i] = rising.values[count - 1 - i];
      System.arraycopy(rising.vectors, (count - 1 - i) * order, falling.vectors, i * order, order);
    }
    for (int row = 1; row < order; row++) {
      for (int at = 0; at < count * order; at += order) {
        double along = NETLIB.ddot(row, packed, rowStart(row), 1, falling.vectors, at, 1);
        NETLIB.daxpy(row, -along, packed, rowStart(row), 1, falling.vectors, at, 1);
      }
    }
    for (int at = 0; at < count * order; at += order) {
      var elements = Arrays.stream(falling.vectors, at, at + order).summaryStatistics();
      NETLIB.dscal(order, elements.getMax() < -elements.getMin() ? -1 : 1, falling.vectors, at, 1);
    }
    return falling;
  }

  /**
   * Clears a row but for the element beside the diagonal, which it returns, by a reflection I - vv'
   * of the rows and columns before it. It leaves v in the row.
   */
  private static double eliminate(double[] packed, int row) {
    double[] v = Arrays.copyOfRange(packed, rowStart(row), rowStart(row) + row);
    double largest = Arrays.stream(v).map(Math::abs).max().orElseThrow();
    if (largest == 0) {
      return 0;
    }
    Arrays.setAll(v, i -> v[i] / largest);
    double norm = Math.copySign(Math.sqrt(NETLIB.ddot(row, v, 1, v, 1)), v[row - 1]);
    v[row - 1] += norm;
    NETLIB.dscal(row, 1 / Math.sqrt(norm * v[row - 1]), v, 1);
    System.arraycopy(v, 0, packed, rowStart(row), row);

    // A becomes A - vw' - wv', where w = Av - (v'Av / 2) v.
    double[] w = new double[row];
    for (int i = 0; i < row; i++) {
      w[i] = NETLIB.ddot(i + 1, packed, rowStart(i), 1, v, 0, 1);
      NETLIB.daxpy(i, v[i], packed, rowStart(i), 1, w, 0, 1);
    }
    NETLIB.daxpy(row, -NETLIB.ddot(row, v, 1, w, 1) / 2, v, 1, w, 1);
    for (int i = 0; i < row; i++) {
      NETLIB.daxpy(i + 1, -v[i], w, 0, 1, packed, rowStart(i), 1);
      NETLIB.daxpy(i + 1, -w[i], v, 0, 1, packed, rowStart(i), 1);
    }
    return -norm * largest;
  }

  /** Java's LAPACK keeps some of its state in static fields. */
  private static synchronized Eigenpairs ofTridiagonal(
      int count, double[] diagonal, double[] beside) {
    int order = diagonal.length;
    Eigenpairs rising = new Eigenpairs(new double[order], new double[count * order]);
    intW found = new intW(0);
    intW info = new intW(0);
    LAPACK
        .getInstance()
        .dstevx(
            "V",
            "I",
            order,
            diagonal,
            beside,
            0,
            0,
            order - count + 1,
            order,
            0,
            found,
            rising.values,
            rising.vectors,
            order,
            new double[5 * order],
            new int[5 * order],
            new int[order],
            info);
    if (info.val != 0 || found.val != count) {
      throw new IllegalStateException(
          "LAPACK's dstevx found %d of %d eigenvectors, with status %d."
              .formatted(found.val, count, info.val));
    }
    return rising;
  }
}
