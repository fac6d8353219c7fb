package io.sparkcollectives.internal.linalg;

import org.jspecify.annotations.Nullable;

/** One rank's share of a {@link Gram} matrix, on the CPU. */
final class HostGram {
  /**
   * Java's BLAS has no fast symmetric product, so the triangle is made in strips of this height.
   */
  private static final int STRIP = 64;

  private final Blas blas;
  private final double[] center;
  private final int width;
  private final double[] packed;

  /** Of sparse rows, for centering them afterwards. */
  private final double[] rowSum;

  private double weightSum;
  private @Nullable Doubles byFeature;
  private @Nullable Doubles strip;

  HostGram(Blas blas, double[] center) {
    this.blas = blas;
    this.center = center;
    width = center.length;
    packed = new double[Gram.rowStart(width)];
    rowSum = new double[width];
  }

  void add(HostBlock block, @Nullable Doubles weights) {
    if (block.isSparse()) {
      for (int row = 0; row < block.rows(); row++) {
        addSparse(block, row, weightOf(weights, row));
      }
    } else {
      addDense(block, weights);
    }
  }

  private static double weightOf(@Nullable Doubles weights, int row) {
    return weights == null ? 1 : weights.array()[weights.offset() + row];
  }

  private void addDense(HostBlock block, @Nullable Doubles weights) {
    if (byFeature == null || strip == null) {
      byFeature = blas.allocate((long) width * HostBlock.MAX_ROWS);
      strip = blas.allocate((long) width * STRIP);
    }
    int rows = block.rows();
    double[] x = block.values().array();
    double[] centered = byFeature.array();
    for (int row = 0, at = block.values().offset(); row < rows; row++) {
      double scale = Math.sqrt(weightOf(weights, row));
      for (int i = 0; i < width; i++) {
        centered[i * rows + row] = scale * (x[at++] - center[i]);
      }
    }
    for (int first = 0; first < width; first += STRIP) {
      int count = Math.min(STRIP, width - first);
      int end = first + count;
      blas.multiply(
          1,
          new BlasMatrix(byFeature.slice(first * rows, count * rows), count, rows),
          new BlasMatrix(byFeature, end, rows).transpose(),
          0,
          new BlasMatrix(strip, count, end));
      for (int i = first; i < end; i++) {
        HostBlas.NETLIB.daxpy(
            i + 1, 1, strip.array(), (i - first) * end, 1, packed, Gram.rowStart(i), 1);
      }
    }
  }

  private void addSparse(HostBlock block, int row, double weight) {
    int[] indices = block.csr().indices();
    double[] values = block.csr().values();
    int start = block.csr().offsets()[row];
    for (int i = start; i < block.csr().offsets()[row + 1]; i++) {
      int at = Gram.rowStart(indices[i]);
      double factor = weight * values[i];
      for (int j = start; j <= i; j++) {
        packed[at + indices[j]] += factor * values[j];
      }
    }
    block.addRow(row, weight, rowSum, 0);
    weightSum += weight;
  }

  double[] finish() {
    for (int i = 0, at = 0; i < width && weightSum > 0; i++) {
      double deviation = rowSum[i] - weightSum * center[i];
      for (int j = 0; j <= i; j++) {
        packed[at++] -= center[i] * rowSum[j] + deviation * center[j];
      }
    }
    return packed;
  }
}
