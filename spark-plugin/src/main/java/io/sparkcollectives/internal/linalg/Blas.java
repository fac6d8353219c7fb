package io.sparkcollectives.internal.linalg;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ReduceOp;
import java.util.Arrays;

/**
 * Memory and matrix products on a rank's device. On a GPU, work is queued on the communicator's
 * stream, and only a copy or a collective call waits for it. The same calls give the same bits.
 */
public abstract sealed class Blas implements AutoCloseable permits CuBlas, HostBlas {
  /** The longest Java array. */
  private static final int MAX_LENGTH = Integer.MAX_VALUE - 8;

  private final Communicator comm;

  Blas(Communicator comm) {
    this.comm = comm;
  }

  public static Blas of(Communicator comm) {
    return comm.backend() == Backend.NCCL ? new CuBlas(comm) : new HostBlas(comm);
  }

  public final Communicator comm() {
    return comm;
  }

  public final boolean onGpu() {
    return comm.backend() == Backend.NCCL;
  }

  /** Returns zeros. As with any buffer, a failed step frees those that it allocated. */
  public final Doubles allocate(long length) {
    if (length > MAX_LENGTH) {
      throw new IllegalArgumentException(
          "A matrix of %d numbers is past the limit of %d. Use a smaller model, or more ranks."
              .formatted(length, MAX_LENGTH));
    }
    return zeros((int) length);
  }

  public final Doubles filled(int length, double value) {
    double[] values = new double[length];
    Arrays.fill(values, value);
    return copyOf(values);
  }

  public final Doubles copyOf(double[] values) {
    Doubles copy = allocate(values.length);
    copy.set(values);
    return copy;
  }

  /** Returns a {@code FLOAT64} buffer's numbers for reading: a view on a GPU, and else a copy. */
  public abstract Doubles read(Buffer buffer);

  /** Sums over all ranks, in place, and returns a copy of the result. */
  public final double[] sumOverRanks(Doubles own) {
    comm.allReduce(own.buffer(), ReduceOp.SUM);
    return own.toArray();
  }

  /** Returns the sums over all ranks, from a {@code withRecovery} step of its own. */
  public final double[] sumInStep(double... own) {
    return comm.withRecovery(
        () -> {
          double[] sums = own.clone();
          comm.allReduce(sums, ReduceOp.SUM);
          return sums;
        });
  }

  /** Sets {@code c = alpha * a * b + beta * c}. */
  public final void multiply(double alpha, BlasMatrix a, BlasMatrix b, double beta, BlasMatrix c) {
    if (a.columns() != b.rows()
        || c.rows() != a.rows()
        || c.columns() != b.columns()
        || c.transposed()) {
      throw new IllegalArgumentException("Cannot multiply %s by %s into %s.".formatted(a, b, c));
    }
    if (c.columns() == 1) {
      gemv(alpha, a, b.values(), beta, c.values());
    } else if (c.rows() == 1) {
      gemv(alpha, b.transpose(), a.values(), beta, c.values());
    } else {
      gemm(alpha, a, b, beta, c);
    }
  }

  /**
   * Returns a function of a CUDA source file that lies beside a class. Only a GPU has kernels. An
   * executor compiles each file once, and finding a function again costs little.
   */
  public final CudaKernel kernel(Class<?> owner, String file, String function) {
    return CudaKernel.of(comm, owner, file, function);
  }

  abstract Doubles zeros(int length);

  abstract void gemm(double alpha, BlasMatrix a, BlasMatrix b, double beta, BlasMatrix c);

  abstract void gemv(double alpha, BlasMatrix a, Doubles x, double beta, Doubles y);

  /** It never waits, and frees no {@link Doubles}. */
  @Override
  public abstract void close();
}
