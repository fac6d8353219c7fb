package io.sparkcollectives.internal.ml.kmeans;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.internal.linalg.FeatureMatrix;
import io.sparkcollectives.internal.ml.CheckpointSchedule;
import io.sparkcollectives.internal.ml.Fit;
import io.sparkcollectives.internal.ml.InvalidInputException;
import io.sparkcollectives.internal.ml.JavaSerialization;
import java.io.Serializable;
import java.util.Arrays;
import java.util.Map;
import java.util.OptionalInt;
import java.util.stream.IntStream;

/**
 * K-means as MLlib's Params define it. The cosine distance of two vectors is half their squared
 * distance once both have length 1, and is computed as that.
 *
 * @param initSteps those of k-means||, or 0 to start from random rows
 * @param weighted whether the rows' first other column has weights
 */
public record KMeansTrainer(
    int k, int initSteps, long seed, int maxIter, double tol, boolean cosine, boolean weighted)
    implements Fit.Trainer<KMeansTrainer.Clustering> {
  /**
   * The result, or a checkpoint.
   *
   * @param cost as in MLlib, that of the centers before their last move
   */
  public record Clustering(int iterations, double[][] centers, double cost)
      implements Serializable {}

  @Override
  public Clustering train(FeatureMatrix rows) {
    Communicator comm = rows.blas().comm();
    try (Points points = new Points(rows, weighted ? OptionalInt.of(0) : OptionalInt.empty())) {
      if (cosine) {
        points.normalize();
      }
      CheckpointSchedule checkpoints = new CheckpointSchedule(comm);
      Clustering last =
          comm.<byte[]>restore()
              .map(saved -> JavaSerialization.read(saved, Clustering.class))
              .orElseGet(() -> start(points));
      while (last.iterations < maxIter) {
        Clustering next = improve(comm, points, last);
        comm.report(next.iterations, Map.of("cost", next.cost));
        if (next.iterations == maxIter || hasConverged(last.centers, next.centers)) {
          return next;
        }
        checkpoints.afterIteration(() -> JavaSerialization.write(next));
        last = next;
      }
      return last;
    }
  }

  private Clustering start(Points points) {
    Initialization first = new Initialization(points, seed);
    double[][] centers = initSteps == 0 ? first.random(k) : first.parallel(k, initSteps);
    return new Clustering(0, cosine ? normalized(centers, centers) : centers, 0);
  }

  private Clustering improve(Communicator comm, Points points, Clustering last) {
    ClusterTotals totals = points.round(comm, last.centers);
    if (!Double.isFinite(totals.cost())) {
      throw new InvalidInputException(
          "The squared distances overflow a double. Scale the features down.");
    }
    double[][] means = totals.means(last.centers);
    return cosine
        ? new Clustering(last.iterations + 1, normalized(means, last.centers), totals.cost() / 2)
        : new Clustering(last.iterations + 1, means, totals.cost());
  }

  /** A mean of zero has no direction, so its cluster keeps the old center. */
  private static double[][] normalized(double[][] means, double[][] old) {
    double[][] units = old.clone();
    for (int i = 0; i < means.length; i++) {
      double norm = Math.sqrt(Centers.squaredNorm(means[i]));
      if (norm > 0) {
        units[i] = Arrays.stream(means[i]).map(coordinate -> coordinate / norm).toArray();
      }
    }
    return units;
  }

  private boolean hasConverged(double[][] before, double[][] after) {
    double limit = cosine ? 2 * tol : tol * tol;
    return IntStream.range(0, after.length)
        .allMatch(i -> squaredDistance(before[i], after[i]) <= limit);
  }

  private static double squaredDistance(double[] from, double[] to) {
    double[] difference = new double[from.length];
    Arrays.setAll(difference, i -> to[i] - from[i]);
    return Centers.squaredNorm(difference);
  }
}
