package io.sparkcollectives.internal.linalg;

import dev.ludovic.netlib.blas.BLAS;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;

/** Products by the BLAS that MLlib uses: the system's if there is one, and else Java's. */
final class HostBlas extends Blas {
  static final BLAS NETLIB = BLAS.getInstance();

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

  @Override
  public void close() {}
}
