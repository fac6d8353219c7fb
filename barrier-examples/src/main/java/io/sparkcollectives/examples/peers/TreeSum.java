package io.sparkcollectives.examples.peers;

import org.apache.spark.api.java.JavaRDD;

/**
 * Sums arrays as MLlib does: in place, and from an empty zero, so that none is sent to the tasks.
 */
final class TreeSum {
  private TreeSum() {}

  static double[] of(JavaRDD<double[]> rows) {
    return rows.treeAggregate(
        new double[0],
        (sum, row) -> sum.length == 0 ? row.clone() : add(sum, row),
        (sum, other) -> sum.length == 0 ? other : add(sum, other));
  }

  private static double[] add(double[] sum, double[] terms) {
    for (int i = 0; i < terms.length; i++) {
      sum[i] += terms[i];
    }
    return sum;
  }
}
