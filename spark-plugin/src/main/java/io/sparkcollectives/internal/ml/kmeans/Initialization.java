package io.sparkcollectives.internal.ml.kmeans;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.internal.linalg.Blas;
import java.nio.DoubleBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Finds the first centers. All ranks call it, and get the same. As in MLlib, weights play no part,
 * and there are fewer than k centers if fewer distinct rows were drawn.
 */
final class Initialization {
  private final Points points;
  private final Blas blas;
  private final Communicator comm;

  /** All ranks draw the same from this. */
  private final SplittableRandom shared;

  Initialization(Points points, long seed) {
    this.points = points;
    blas = points.matrix().blas();
    comm = blas.comm();
    shared = new SplittableRandom(seed);
  }

  /** Draws k rows, without replacement. */
  double[][] random(int k) {
    long[] starts = points.startsOfRanks(points.matrix().rows());
    long total = starts[comm.size()];
    // Floyd's algorithm.
    Set<Long> drawn = new HashSet<>();
    for (long last = Math.max(0, total - k); last < total; last++) {
      if (!drawn.add(shared.nextLong(last + 1))) {
        drawn.add(last);
      }
    }
    int[] own =
        drawn.stream()
            .filter(row -> starts[comm.rank()] <= row && row < starts[comm.rank() + 1])
            .mapToInt(row -> (int) (row - starts[comm.rank()]))
            .sorted()
            .toArray();
    return Stream.of(points.gather(own))
        .map(DoubleBuffer::wrap)
        .distinct()
        .map(DoubleBuffer::array)
        .toArray(double[][]::new);
  }

  /**
   * Is k-means|| (Bahmani et al., 2012). Each step draws about 2 k candidates, rows far from the
   * earlier ones more often. The candidates, weighted by their rows, are then clustered.
   */
  double[][] parallel(int k, int steps) {
    List<double[]> candidates = new ArrayList<>();
    add(random(1), candidates);
    for (int step = 0; step < steps; step++) {
      double[] distances = points.distances();
      double cost = blas.sumInStep(Arrays.stream(distances).sum())[0];
      SplittableRandom own = new SplittableRandom(shared.nextLong() + comm.rank()).split();
      int[] drawn =
          IntStream.range(0, distances.length)
              .filter(row -> own.nextDouble() < distances[row] / cost * 2 * k)
              .toArray();
      add(points.gather(drawn), candidates);
    }
    // A candidate has its own row at least, unless it repeats an earlier one.
    double[] counts = points.countRows(candidates.size());
    double[][] distinct =
        IntStream.range(0, counts.length)
            .filter(i -> counts[i] > 0)
            .mapToObj(candidates::get)
            .toArray(double[][]::new);
    if (distinct.length <= k) {
      return distinct;
    }
    // One rank decides, since unlike processors could round differently.
    double[] weights = Arrays.stream(counts).filter(count -> count > 0).toArray();
    int width = points.matrix().width();
    double[] chosen =
        comm.rank() == 0
            ? Stream.of(KMeansPlusPlus.cluster(blas, distinct, weights, k, shared))
                .flatMapToDouble(Arrays::stream)
                .toArray()
            : new double[k * width];
    return Points.rowsOf(blas.sumInStep(chosen), width);
  }

  private void add(double[][] more, List<double[]> candidates) {
    if (more.length > 0) {
      try (Centers centers = Centers.upload(blas, more)) {
        points.assign(centers, candidates.size());
      }
      candidates.addAll(Arrays.asList(more));
    }
  }
}
