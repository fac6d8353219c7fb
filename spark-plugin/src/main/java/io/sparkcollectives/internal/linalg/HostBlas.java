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
      multiplyByColumns(alpha, a, b, beta, c);
    } else if (c.rows() <= FEW_VECTORS) {
      multiplyByColumns(alpha, b.transpose(), a.transpose(), beta, c.transpose());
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

  /** Columns are copied, because Java's {@code dgemv} is vectorized only for adjacent numbers. */
  private void multiplyByColumns(
      double alpha, BlasMatrix a, BlasMatrix b, double beta, BlasMatrix c) {
    Doubles x = zeros(b.rows());
    Doubles y = zeros(c.rows());
    for (int column = 0; column < c.columns(); column++) {
      NETLIB.dcopy(b.rows(), b.values().array(), b.startOf(column), b.rowStep(), x.array(), 0, 1);
      NETLIB.dcopy(c.rows(), c.values().array(), c.startOf(column), c.rowStep(), y.array(), 0, 1);
      gemv(alpha, a, x, beta, y);
      NETLIB.dcopy(c.rows(), y.array(), 0, 1, c.values().array(), c.startOf(column), c.rowStep());
    }
  }

  @Override
  public void close() {}
}
