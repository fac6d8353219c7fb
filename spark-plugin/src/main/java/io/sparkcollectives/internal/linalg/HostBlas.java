package io.sparkcollectives.internal.linalg;

import dev.ludovic.netlib.blas.BLAS;
import dev.ludovic.netlib.blas.JavaBLAS;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;

/** Products by the BLAS that MLlib uses: the system's if there is one, and else Java's. */
final class HostBlas extends Blas {
  static final BLAS NETLIB = BLAS.getInstance();

  /**
   * Java's {@code dgemm} first packs its operands. For up to this many columns or rows of a result,
   * one {@code dgemv} for each is faster.
   */
  private static final int FEW_VECTORS = NETLIB instanceof JavaBLAS ? 16 : 0;

  /** So many doubles stay in a core's second cache, also if it is small or two threads share it. */
  private static final int STRIP_DOUBLES = 1 << 16;

  /** With fewer, the copies of a column would cost more than the cache saves. */
  private static final int MIN_STRIP_ROWS = 16;

  HostBlas(Communicator comm) {
    super(comm);
  }

  @Override
  Doubles zeros(int length) {
    return Doubles.onHeap(new double[length]);
  }

  @Override
  public Doubles read(Buffer buffer) {
    return Doubles.onHeap(buffer.toDoubleArray());
  }

  @Override
  void gemm(double alpha, BlasMatrix a, BlasMatrix b, double beta, BlasMatrix c) {
    if (c.columns() <= Math.min(FEW_VECTORS, c.rows())) {
      multiplyInStrips(alpha, a, b, beta, c);
    } else if (c.rows() <= FEW_VECTORS) {
      multiplyInStrips(alpha, b.transpose(), a.transpose(), beta, c.transpose());
    } else {
      multiplyAtOnce(alpha, a, b, beta, c);
    }
  }

  private static void multiplyAtOnce(
      double alpha, BlasMatrix a, BlasMatrix b, double beta, BlasMatrix c) {
    // BLAS is column-major and so sees each matrix transposed: it computes c' = b' * a'.
    NETLIB.dgemm(
        b.transposed() ? "T" : "N",
        a.transposed() ? "T" : "N",
        c.columns(),
        c.rows(),
        a.columns(),
        alpha,
        b.values().array(),
        b.values().offset(),
        b.stride(),
        a.values().array(),
        a.values().offset(),
        a.stride(),
        beta,
        c.values().array(),
        c.values().offset(),
        c.stride());
  }

  @Override
  void gemv(double alpha, BlasMatrix a, Doubles x, double beta, Doubles y) {
    NETLIB.dgemv(
        a.transposed() ? "N" : "T",
        a.stride(),
        a.storedRows(),
        alpha,
        a.values().array(),
        a.values().offset(),
        a.stride(),
        x.array(),
        x.offset(),
        1,
        beta,
        y.array(),
        y.offset(),
        1);
  }

  /**
   * Takes {@code a} a few stored rows at a time, since each column of {@code b} reads them again.
   * Columns are copied, because Java's {@code dgemv} is vectorized only for adjacent numbers.
   */
  private void multiplyInStrips(
      double alpha, BlasMatrix a, BlasMatrix b, double beta, BlasMatrix c) {
    double[] x = new double[b.rows()];
    double[] y = new double[c.rows()];
    int height = Math.max(MIN_STRIP_ROWS, STRIP_DOUBLES / Math.max(1, a.stride()));
    for (int first = 0; first < a.storedRows(); first += height) {
      int count = Math.min(height, a.storedRows() - first);
      BlasMatrix stored =
          new BlasMatrix(
              a.values().slice(first * a.stride(), count * a.stride()), count, a.stride());
      BlasMatrix strip = a.transposed() ? stored.transpose() : stored;
      // A strip gives some rows of the result, or if transposed some terms of all its rows.
      int firstOfB = a.transposed() ? first : 0;
      int firstOfC = a.transposed() ? 0 : first;
      for (int column = 0; column < c.columns(); column++) {
        int inB = b.startOf(column) + firstOfB * b.rowStep();
        int inC = c.startOf(column) + firstOfC * c.rowStep();
        NETLIB.dcopy(strip.columns(), b.values().array(), inB, b.rowStep(), x, 0, 1);
        NETLIB.dcopy(strip.rows(), c.values().array(), inC, c.rowStep(), y, 0, 1);
        gemv(alpha, strip, Doubles.onHeap(x), firstOfB == 0 ? beta : 1, Doubles.onHeap(y));
        NETLIB.dcopy(strip.rows(), y, 0, 1, c.values().array(), inC, c.rowStep());
      }
    }
  }

  @Override
  public void close() {}
}
