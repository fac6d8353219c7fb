package io.sparkcollectives.internal.linalg;

import java.util.OptionalInt;
import java.util.stream.IntStream;

/**
 * One rank's share of a {@link Gram} matrix of sparse rows, on the CPU.
 *
 * <p>Centering would make the rows dense. So only the features that most rows have are centered at
 * once. The mean of any other is no larger than its spread, and can be taken out afterwards.
 */
final class SparseGram {
  private final double[] center;

  /** The features that are centered at once, and then the width. */
  private final int[] common;

  private final double[] packed;
  private final double[] rowSum;
  private final int[] indices;
  private final double[] values;

  private SparseGram(double[] center, IntStream common) {
    this.center = center;
    this.common = IntStream.concat(common, IntStream.of(center.length)).toArray();
    packed = new double[Gram.rowStart(center.length)];
    rowSum = new double[center.length];
    indices = new int[center.length];
    values = new double[center.length];
  }

  /** Takes two passes. */
  static double[] of(FeatureMatrix matrix, OptionalInt weightColumn, double[] center) {
    double[] weightWith = new double[center.length];
    double[] weightOfAll = {0};
    forEachRow(
        matrix,
        weightColumn,
        (rows, row, weight) -> {
          weightOfAll[0] += weight;
          for (int i = rows.offsets()[row]; i < rows.offsets()[row + 1]; i++) {
            weightWith[rows.indices()[i]] += weight;
          }
        });
    SparseGram gram =
        new SparseGram(
            center,
            IntStream.range(0, center.length).filter(i -> weightWith[i] > weightOfAll[0] / 2));
    forEachRow(matrix, weightColumn, gram::add);
    return gram.centerTheRest(weightOfAll[0]);
  }

  private interface SparseRowVisitor {
    void visit(Csr rows, int row, double weight);
  }

  private static void forEachRow(
      FeatureMatrix matrix, OptionalInt weightColumn, SparseRowVisitor visitor) {
    matrix.forEachBlock(
        block -> {
          Doubles weights = block.column(weightColumn);
          for (int row = 0; row < block.rows(); row++) {
            visitor.visit(
                ((HostBlock) block).csr(),
                row,
                weights == null ? 1 : weights.array()[weights.offset() + row]);
          }
        });
  }

  private void add(Csr rows, int row, double weight) {
    int count = 0;
    int end = rows.offsets()[row + 1];
    for (int stored = rows.offsets()[row], next = 0;
        stored < end || next < common.length - 1;
        count++) {
      int storedAt = stored < end ? rows.indices()[stored] : center.length;
      indices[count] = Math.min(storedAt, common[next]);
      values[count] = storedAt == indices[count] ? rows.values()[stored++] : 0;
      values[count] -= common[next] == indices[count] ? center[common[next++]] : 0;
    }
    for (int i = 0; i < count; i++) {
      int at = Gram.rowStart(indices[i]);
      double factor = weight * values[i];
      rowSum[indices[i]] += factor;
      for (int j = 0; j <= i; j++) {
        packed[at + indices[j]] += factor * values[j];
      }
    }
  }

  private double[] centerTheRest(double weightSum) {
    double[] rest = center.clone();
    IntStream.of(common).limit(common.length - 1L).forEach(feature -> rest[feature] = 0);
    for (int i = 0, at = 0; i < rest.length; i++) {
      double deviation = rowSum[i] - weightSum * rest[i];
      for (int j = 0; j <= i; j++) {
        packed[at++] -= rest[i] * rowSum[j] + deviation * rest[j];
      }
    }
    return packed;
  }
}
