package io.sparkcollectives.internal.ml.kmeans;

import java.util.Arrays;

/**
 * All that a round adds up, in one array so that one allreduce carries it: each cluster's weighted
 * sum of rows, each cluster's weight, the cost, and the rows that have changed their cluster.
 */
public record ClusterTotals(int k, int width, double[] values) {
  static long length(int k, int width) {
    return (long) k * width + k + 2;
  }

  public double weight(int cluster) {
    return values[k * width + cluster];
  }

  /** Returns the weighted sum of each row's squared distance to its nearest center. */
  public double cost() {
    return values[k * width + k];
  }

  public long moved() {
    return Math.round(values[k * width + k + 1]);
  }

  /** Returns each cluster's mean, or its old center if it is empty. */
  public double[][] means(double[][] old) {
    double[][] means = old.clone();
    for (int cluster = 0; cluster < k; cluster++) {
      double weight = weight(cluster);
      if (weight > 0) {
        double[] mean = Arrays.copyOfRange(values, cluster * width, (cluster + 1) * width);
        for (int i = 0; i < width; i++) {
          mean[i] /= weight;
        }
        means[cluster] = mean;
      }
    }
    return means;
  }
}
