package io.sparkcollectives.internal.linalg;

import java.util.OptionalInt;
import org.jspecify.annotations.Nullable;

/** One rank's share of a {@link Gram} matrix of dense rows, on the CPU. */
final class DenseGram {
  /** Java's BLAS has no fast symmetric product, so the triangle is made in strips this high. */
  private static final int STRIP = 64;

  private final Blas blas;
  private final double[] center;
  private final int width;
  private final double[] packed;
  private final Doubles byFeature;
  private final Doubles strip;

  private DenseGram(FeatureMatrix matrix, double[] center) {
    this.blas = matrix.blas();
    this.center = center;
    width = center.length;
    packed = new double[Gram.rowStart(width)];
    byFeature = blas.allocate((long) width * matrix.maxBlockRows());
    strip = blas.allocate((long) width * STRIP);
  }

  static double[] of(FeatureMatrix matrix, OptionalInt weightColumn, double[] center) {
    DenseGram gram = new DenseGram(matrix, center);
    matrix.forEachBlock(block -> gram.add(block, block.column(weightColumn)));
    return gram.packed;
  }

  private void add(FeatureBlock block, @Nullable Doubles weights) {
    int rows = block.rows();
    double[] x = block.values().array();
    double[] centered = byFeature.array();
    for (int row = 0, at = block.values().offset(); row < rows; row++) {
      double scale = weights == null ? 1 : Math.sqrt(weights.array()[weights.offset() + row]);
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
}
