package io.sparkcollectives.internal.linalg;

import static io.sparkcollectives.internal.linalg.HostBlas.NETLIB;

import dev.ludovic.netlib.lapack.LAPACK;
import java.util.Arrays;
import java.util.DoubleSummaryStatistics;
import org.netlib.util.intW;

/**
 * The largest eigenvalues of a symmetric matrix, in falling order, and their vectors.
 *
 * @param vectors one after the other, each of length 1 and with its largest element positive
 */
public record Eigenpairs(double[] values, double[] vectors) {
  /**
   * Finds them as LAPACK does, through a tridiagonal matrix.
   *
   * @param lower the rows up to the diagonal, finite and of modest size. They are overwritten.
   */
  public static Eigenpairs largest(int count, double[][] lower) {
    int order = lower.length;
    Tridiagonal reduced = Tridiagonal.of(lower);
    Eigenpairs rising = ofTridiagonal(count, reduced.diagonal(), reduced.beside());
    Eigenpairs falling = new Eigenpairs(new double[count], new double[count * order]);
    for (int i = 0; i < count; i++) {
      int from = count - 1 - i;
      double[] vector = Arrays.copyOfRange(rising.vectors, from * order, (from + 1) * order);
      reduced.transformBack(vector);
      DoubleSummaryStatistics elements = Arrays.stream(vector).summaryStatistics();
      NETLIB.dscal(order, elements.getMax() < -elements.getMin() ? -1 : 1, vector, 1);
      falling.values[i] = rising.values[from];
      System.arraycopy(vector, 0, falling.vectors, i * order, order);
    }
    return falling;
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
