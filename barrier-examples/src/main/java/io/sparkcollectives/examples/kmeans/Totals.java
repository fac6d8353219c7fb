package io.sparkcollectives.examples.kmeans;

import java.util.Arrays;

/** All that a round adds up, in one array so that one allreduce carries it. */
record Totals(Layout layout, double[] values) {
  /** Each cluster's sum of rows, each cluster's size, the cost, and the rows that moved. */
  record Layout(int k, int width) {
    int sum(int cluster) {
      return cluster * width;
    }

    int size(int cluster) {
      return k * width + cluster;
    }

    int cost() {
      return k * width + k;
    }

    int moved() {
      return cost() + 1;
    }

    int length() {
      return moved() + 1;
    }
  }

  long[] sizes() {
    return Arrays.stream(values, layout.size(0), layout.cost()).mapToLong(Math::round).toArray();
  }

  double cost() {
    return values[layout.cost()];
  }

  long moved() {
    return Math.round(values[layout.moved()]);
  }

  /** Returns each cluster's mean, or its old center if it is empty. */
  double[][] means(double[][] old) {
    double[][] means = old.clone();
    for (int cluster = 0; cluster < means.length; cluster++) {
      double size = values[layout.size(cluster)];
      if (size > 0) {
        means[cluster] =
            Arrays.stream(values, layout.sum(cluster), layout.sum(cluster + 1))
                .map(sum -> sum / size)
                .toArray();
      }
    }
    return means;
  }
}
