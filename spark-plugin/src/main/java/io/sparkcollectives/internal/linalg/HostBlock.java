package io.sparkcollectives.internal.linalg;

import static java.util.Objects.requireNonNull;

import org.jspecify.annotations.Nullable;

/** A block on the heap. */
public final class HostBlock extends FeatureBlock {
  /** So few rows are still in the processor's cache for a pass's second product. */
  static final int MAX_ROWS = 256;

  /** Below this share of the terms, a difference has lost half of its digits. */
  private static final double CANCELLED = 1e-8;

  private final Doubles values;
  private final @Nullable Csr sparse;

  HostBlock(Rows rows, Doubles dense) {
    super(rows);
    this.values = dense;
    this.sparse = null;
  }

  HostBlock(Rows rows, Csr sparse) {
    super(rows);
    this.values = Doubles.onHeap(sparse.values());
    this.sparse = sparse;
  }

  @Override
  public boolean isSparse() {
    return sparse != null;
  }

  @Override
  public Doubles values() {
    return values;
  }

  Csr csr() {
    return requireNonNull(sparse);
  }

  /** Adds a multiple of one row to the numbers from {@code at} on. */
  public void addRow(int row, double factor, double[] sums, int at) {
    double[] x = values.array();
    if (sparse == null) {
      HostBlas.NETLIB.daxpy(width(), factor, x, values.offset() + row * width(), 1, sums, at, 1);
      return;
    }
    int[] indices = sparse.indices();
    for (int i = sparse.offsets()[row], end = sparse.offsets()[row + 1]; i < end; i++) {
      sums[at + indices[i]] += factor * x[i];
    }
  }

  /**
   * Returns the squared distance from a multiple of one row to the point that begins at {@code at}.
   *
   * @param squaredNorm the point's
   */
  public double squaredDistance(
      int row, double factor, double[] points, int at, double squaredNorm) {
    double[] x = values.array();
    double sum = 0;
    if (sparse == null) {
      for (int i = 0, from = values.offset() + row * width(), end = width(); i < end; i++) {
        double difference = factor * x[from + i] - points[at + i];
        sum += difference * difference;
      }
      return sum;
    }
    int[] indices = sparse.indices();
    int start = sparse.offsets()[row];
    int end = sparse.offsets()[row + 1];
    double elsewhere = squaredNorm;
    for (int i = start; i < end; i++) {
      double coordinate = points[at + indices[i]];
      sum += (factor * x[i] - coordinate) * (factor * x[i] - coordinate);
      elsewhere -= coordinate * coordinate;
    }
    if (sum + elsewhere > CANCELLED * squaredNorm) {
      return sum + elsewhere;
    }
    for (int column = 0, i = start; column < width(); column++) {
      if (i < end && indices[i] == column) {
        i++;
      } else {
        sum += points[at + column] * points[at + column];
      }
    }
    return sum;
  }

  @Override
  void multiplySparse(Doubles w, int k, Doubles out) {
    int[] offsets = csr().offsets();
    int[] indices = csr().indices();
    double[] x = values.array();
    double[] right = w.array();
    for (int c = 0; c < k; c++) {
      int at = w.offset() + c * width();
      for (int row = 0; row < rows(); row++) {
        double sum = 0;
        for (int i = offsets[row]; i < offsets[row + 1]; i++) {
          sum += x[i] * right[at + indices[i]];
        }
        out.array()[out.offset() + row * k + c] = sum;
      }
    }
  }

  @Override
  void addTransposedSparse(Doubles m, int k, Doubles sums) {
    for (int c = 0; c < k; c++) {
      for (int row = 0; row < rows(); row++) {
        addRow(row, m.array()[m.offset() + row * k + c], sums.array(), sums.offset() + c * width());
      }
    }
  }

  @Override
  void addDeviations(Doubles center, @Nullable Doubles weights, Doubles sums) {
    int width = width();
    double[] x = values.array();
    double[] from = center.array();
    double[] to = sums.array();
    for (int row = 0; row < rows(); row++) {
      double weight = weights == null ? 1 : weights.array()[weights.offset() + row];
      int start = sparse == null ? values.offset() + row * width : sparse.offsets()[row];
      int end = sparse == null ? start + width : sparse.offsets()[row + 1];
      for (int i = start; i < end && weight > 0; i++) {
        int column = sparse == null ? i - start : sparse.indices()[i];
        double deviation = x[i] - from[center.offset() + column];
        int at = sums.offset() + column;
        to[at] += weight * deviation;
        to[at + width] += weight * deviation * deviation;
        to[at + 2 * width] += weight;
        to[at + 3 * width]++;
      }
    }
  }
}
