package io.sparkcollectives.examples.kmeans;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.examples.cli.Resources;
import io.sparkcollectives.examples.cuda.Blas;
import io.sparkcollectives.examples.cuda.Kernel;
import io.sparkcollectives.examples.cuda.Matrix;

/**
 * Assigns rows on the GPU, with two matrix products and one kernel for each batch.
 *
 * <p>The center c nearest to a row x has the least |c|^2 - 2 x.c. Those terms are large and nearly
 * equal for data far from zero, so both are taken from the first center o instead: with d = c - o,
 * the score is (|d|^2 + 2 o.d) - 2 x.d.
 */
final class GpuAssigner implements Assigner {
  /** The most scores that exist at once: 256 MiB. */
  private static final int MAX_SCORES = 32 << 20;

  private static final int THREADS_PER_ROW = 32;

  private final Communicator comm;
  private final Kernel pick;
  private final Blas blas;

  GpuAssigner(Communicator comm) {
    this.comm = comm;
    pick = new Kernel(comm, Resources.text(GpuAssigner.class, "pick.cu"), "pick");
    blas = Blas.of(comm);
  }

  @Override
  public void assign(Buffer rows, double[][] centers, Buffer before, Buffer after, Buffer totals) {
    int k = centers.length;
    int width = centers[0].length;
    Totals.Layout layout = new Totals.Layout(k, width);
    double[] origin = centers[0];
    double[][] offsets = new double[k][width];
    double[] biases = new double[k];
    for (int cluster = 0; cluster < k; cluster++) {
      for (int i = 0; i < width; i++) {
        double offset = centers[cluster][i] - origin[i];
        offsets[cluster][i] = offset;
        biases[cluster] += offset * (offset + 2 * origin[i]);
      }
    }

    long batch = Math.min(before.count(), Math.max(1, MAX_SCORES / k));
    try (Buffer deviceCenters = upload(centers);
        Buffer deviceOffsets = upload(offsets);
        Buffer deviceBiases = upload(biases);
        Buffer scores = comm.allocate(ElementType.FLOAT64, batch * k)) {
      for (long first = 0; first < before.count(); first += batch) {
        int count = (int) Math.min(batch, before.count() - first);
        Matrix x = new Matrix(rows.slice(first * width, (long) count * width), count, width);
        Matrix scored = new Matrix(scores, count, k);
        blas.multiply(-2, x, new Matrix(deviceOffsets, k, width).transpose(), 0, scored);
        pick.launch(
            (long) count * THREADS_PER_ROW,
            count,
            width,
            k,
            x.buffer().address(),
            deviceCenters.address(),
            deviceBiases.address(),
            scores.address(),
            before.slice(first, count).address(),
            after.slice(first, count).address(),
            totals.slice(layout.size(0), k).address(),
            totals.slice(layout.cost(), 1).address(),
            totals.slice(layout.moved(), 1).address());
        // The scores are now 1 for a row's cluster and else 0, so this adds up each cluster's rows.
        blas.multiply(1, scored.transpose(), x, 1, new Matrix(totals, k, width));
      }
    }
  }

  private Buffer upload(double[]... matrix) {
    int width = matrix[0].length;
    double[] flat = new double[matrix.length * width];
    for (int row = 0; row < matrix.length; row++) {
      System.arraycopy(matrix[row], 0, flat, row * width, width);
    }
    Buffer buffer = comm.allocate(ElementType.FLOAT64, flat.length);
    buffer.copyFrom(flat);
    return buffer;
  }

  @Override
  public void close() {
    blas.close();
    pick.close();
  }
}
