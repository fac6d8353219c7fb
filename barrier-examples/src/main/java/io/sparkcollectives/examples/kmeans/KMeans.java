package io.sparkcollectives.examples.kmeans;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.internal.linalg.FeatureMatrix;
import io.sparkcollectives.internal.ml.kmeans.ClusterTotals;
import io.sparkcollectives.internal.ml.kmeans.Points;
import java.io.Serializable;
import java.util.Arrays;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.function.Consumer;

/**
 * Lloyd's algorithm on one rank, from given centers until no row moves. Its rounds are those of the
 * estimator: each is one allreduce.
 */
final class KMeans {
  private KMeans() {}

  /**
   * How the rows fall to some centers. It is the same on all ranks.
   *
   * @param iterations how often the centers have moved
   * @param cost the sum of each row's squared distance to its nearest center
   * @param moved the rows whose nearest center was another one before
   */
  record Model(int iterations, double[][] centers, long[] sizes, double cost, long moved) {}

  /**
   * A checkpoint. The rows' clusters follow from the centers that they were last assigned to.
   *
   * @param iterations how often the centers have moved to become {@code next}
   */
  private record Saved(int iterations, double[][] last, double[][] next) implements Serializable {}

  /**
   * Moves the centers until no row changes its cluster, or {@code maxIterations} times. A row that
   * is as near to two centers joins the first, and a center without rows stays where it is.
   *
   * @param rows this rank's; there may be none
   * @param start the first centers, the same on all ranks
   * @param checkpointEvery the rounds between checkpoints, or 0 for none. It goes on from the last.
   * @param progress is called after each round
   */
  static Model fit(
      Communicator comm,
      FeatureMatrix rows,
      double[][] start,
      int maxIterations,
      int checkpointEvery,
      Consumer<Model> progress) {
    try (Points points = new Points(rows, OptionalInt.empty())) {
      Optional<Saved> saved = comm.restore();
      double[][] centers = saved.map(Saved::next).orElse(start);
      if (centers.length != start.length || centers[0].length != start[0].length) {
        throw new IllegalArgumentException(
            "The checkpoint has %d centers of %d features, not %d of %d. Use another directory."
                .formatted(centers.length, centers[0].length, start.length, start[0].length));
      }
      saved.ifPresent(earlier -> points.localRound(earlier.last));
      for (int iterations = saved.map(Saved::iterations).orElse(0); ; iterations++) {
        ClusterTotals totals = points.round(comm, centers);
        long[] sizes = new long[centers.length];
        Arrays.setAll(sizes, cluster -> Math.round(totals.weight(cluster)));
        Model model = new Model(iterations, centers, sizes, totals.cost(), totals.moved());
        progress.accept(model);
        if (model.moved == 0 || iterations >= maxIterations) {

          return model;
        }
        centers = totals.means(centers);
        if (checkpointEvery > 0 && (iterations + 1) % checkpointEvery == 0) {
          comm.checkpoint(new Saved(iterations + 1, model.centers, centers));
        }
      }
    }
  }
}
