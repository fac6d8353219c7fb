package io.sparkcollectives.internal.linalg;

import io.sparkcollectives.api.ReduceOp;
import java.util.OptionalInt;

/** The sum of w (x - center)' (x - center) over all ranks' rows x. */
public final class Gram {
  /** The whole matrix then takes 2 GiB. */
  public static final int MAX_WIDTH = 1 << 14;

  private Gram() {}

  /**
   * Returns the lower triangle row after row, which is LAPACK's packed upper one. It is a step of
   * its own. All ranks call it.
   *
   * <p>Rows are centered before they are multiplied, which keeps the digits of data that lies far
   * from zero.
   *
   * @param weightColumn which of the matrix's columns has the weights, unless all are 1
   */
  public static double[] of(FeatureMatrix matrix, OptionalInt weightColumn, double[] center) {
    if (matrix.width() > MAX_WIDTH) {
      throw new IllegalArgumentException(
          "A Gram matrix takes at most %d features, not %d.".formatted(MAX_WIDTH, matrix.width()));
    }
    Blas blas = matrix.blas();
    return blas.comm()
        .withRecovery(
            () -> {
              double[] own =
                  blas.onGpu()
                      ? onGpu(matrix, weightColumn, center)
                      : onHost(matrix, weightColumn, center);
              blas.comm().allReduce(own, ReduceOp.SUM);
              return own;
            });
  }

  /** Returns where a row of the lower triangle begins. */
  public static int rowStart(int row) {
    return row * (row + 1) / 2;
  }

  private static double[] onGpu(FeatureMatrix matrix, OptionalInt weightColumn, double[] center) {
    int width = matrix.width();
    Blas blas = matrix.blas();
    try (Doubles from = blas.copyOf(center);
        Doubles square = blas.allocate((long) width * width);
        Doubles packed = blas.allocate(rowStart(width))) {
      matrix.forEachBlock(
          block -> ((GpuBlock) block).addGram(from, block.column(weightColumn), square));
      blas.kernel(GpuBlock.class, "blocks.cu", "pack_triangle")
          .launch(square.length(), width, square, packed);
      return packed.toArray();
    }
  }

  private static double[] onHost(FeatureMatrix matrix, OptionalInt weightColumn, double[] center) {
    return matrix.isSparse()
        ? SparseGram.of(matrix, weightColumn, center)
        : DenseGram.of(matrix, weightColumn, center);
  }
}
