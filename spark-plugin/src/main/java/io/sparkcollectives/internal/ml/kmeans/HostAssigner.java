package io.sparkcollectives.internal.ml.kmeans;

import io.sparkcollectives.internal.linalg.Doubles;
import io.sparkcollectives.internal.linalg.HostBlock;
import org.jspecify.annotations.Nullable;

/** Assigns rows on the CPU backend. */
final class HostAssigner implements BlockAssigner {
  @Override
  public void pick(Assignment rows, Centers centers, int before, Doubles products) {
    HostBlock block = (HostBlock) rows.block();
    int k = centers.count();
    double rounding = BlockAssigner.rounding(block.width());
    double[] scores = new double[k];
    double[] norms = centers.squaredNorms().toArray();
    for (int row = 0; row < block.rows(); row++) {
      double scale = get(rows.scales(), row);
      int least = 0;
      for (int c = 0; c < k; c++) {
        scores[c] = norms[c] - 2 * scale * get(products, row * k + c);
        least = scores[c] < scores[least] ? c : least;
      }
      int nearest = least;
      double distance = distance(block, row, scale, centers, least);
      // (|x| + |c|)^2 is at most 2 |x|^2 + 2 |c|^2, and |x|^2 at most 2 |c|^2 + 2 |x - c|^2.
      double reach = scores[least] + rounding * (10 * norms[least] + 8 * distance);
      for (int c = 0; c < k; c++) {
        if (c != least && !(scores[c] - 2 * rounding * norms[c] > reach)) {
          double other = distance(block, row, scale, centers, c);
          if (other < distance || (other == distance && c < nearest)) {
            nearest = c;
            distance = other;
          }
        }
      }
      if (before == 0 || distance < get(rows.distances(), row)) {
        rows.labels().array()[rows.labels().offset() + row] = before + nearest + 1;
        rows.distances().array()[rows.distances().offset() + row] = distance;
      }
    }
  }

  private static double distance(HostBlock block, int row, double scale, Centers centers, int c) {
    Doubles points = centers.values();
    return block.squaredDistance(
        row,
        scale,
        points.array(),
        points.offset() + c * block.width(),
        get(centers.squaredNorms(), c));
  }

  @Override
  public void addRows(Assignment rows, @Nullable Doubles weights, int k, Doubles sums) {
    HostBlock block = (HostBlock) rows.block();
    for (int row = 0; row < block.rows(); row++) {
      int cluster = (int) get(rows.labels(), row) - 1;
      if (cluster >= 0) {
        double factor = get(weights, row) * get(rows.scales(), row);
        block.addRow(row, factor, sums.array(), sums.offset() + cluster * block.width());
      }
    }
  }

  @Override
  public void addCounts(
      Assignment rows, @Nullable Doubles weights, Doubles lastLabels, int k, Doubles counts) {
    double[] sums = counts.array();
    for (int row = 0; row < rows.block().rows(); row++) {
      double label = get(rows.labels(), row);
      sums[counts.offset() + (int) label - 1] += get(weights, row);
      sums[counts.offset() + k] += get(weights, row) * get(rows.distances(), row);
      sums[counts.offset() + k + 1] += label == get(lastLabels, row) ? 0 : 1;
    }
  }

  private static double get(@Nullable Doubles values, int index) {
    return values == null ? 1 : values.array()[values.offset() + index];
  }
}
