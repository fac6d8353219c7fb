package io.sparkcollectives.internal.ml.kmeans;

import io.sparkcollectives.internal.linalg.Blas;
import io.sparkcollectives.internal.linalg.FeatureMatrix;
import java.util.Arrays;
import java.util.List;
import java.util.OptionalInt;
import java.util.SplittableRandom;

/** Clusters a few weighted points on one rank: by k-means++, and then by Lloyd's rounds. */
final class KMeansPlusPlus {
  /** As in MLlib. */
  private static final int MAX_ROUNDS = 30;

  private KMeansPlusPlus() {}

  /** Returns k centers, for more than k distinct points. */
  static double[][] cluster(
      Blas blas, double[][] candidates, double[] weights, int k, SplittableRandom random) {
    try (Centers all = Centers.upload(blas, candidates);
        FeatureMatrix matrix =
            FeatureMatrix.of(
                blas, all.values(), candidates[0].length, List.of(blas.copyOf(weights)));
        Points points = new Points(matrix, OptionalInt.of(0))) {
      double[][] centers = new double[k][];
      double[] odds = weights.clone();
      for (int i = 0; i < k; i++) {
        int drawn = draw(odds, random);
        centers[i] = candidates[drawn];
        points.assign(all.slice(drawn, 1), i);
        double[] distances = points.distances();
        Arrays.setAll(odds, point -> weights[point] * distances[point]);
      }
      for (int round = 0; round < MAX_ROUNDS; round++) {
        ClusterTotals totals = points.localRound(centers);
        if (round > 0 && totals.moved() == 0) {
          break;
        }
        centers = totals.means(centers);
      }
      return centers;
    }
  }

  private static int draw(double[] odds, SplittableRandom random) {
    double left = random.nextDouble() * Arrays.stream(odds).sum();
    int drawn = 0;
    for (int i = 0; i < odds.length && left >= 0; i++) {
      drawn = odds[i] > 0 ? i : drawn;
      left -= odds[i];
    }
    return drawn;
  }
}
