package io.sparkcollectives.internal.ml.kmeans;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.internal.linalg.Blas;
import io.sparkcollectives.internal.linalg.Doubles;
import io.sparkcollectives.internal.linalg.FeatureBlock;
import io.sparkcollectives.internal.linalg.FeatureMatrix;
import io.sparkcollectives.internal.ml.InvalidInputException;
import io.sparkcollectives.internal.ml.kmeans.BlockAssigner.Assignment;
import java.util.Arrays;
import java.util.OptionalInt;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A rank's rows as k-means sees them: each with its nearest center, and its distance to that. */
public final class Points implements AutoCloseable {
  /** The most products of rows and centers that exist at once: 128 MiB on a GPU, and else 2. */
  private static final int GPU_PRODUCTS = 1 << 24;

  private static final int HOST_PRODUCTS = 1 << 18;

  private static final int MAX_CENTERS_AT_ONCE = 1024;

  private final FeatureMatrix matrix;
  private final Blas blas;
  private final OptionalInt weightColumn;
  private final Doubles products;
  private final BlockAssigner assigner;
  private final Doubles distances;
  private Doubles labels;
  private Doubles lastLabels;
  private @Nullable Doubles scales;

  /**
   * Borrows the rows. It is made outside any step.
   *
   * @param weightColumn which of the matrix's columns has the weights, unless all are 1
   */
  public Points(FeatureMatrix matrix, OptionalInt weightColumn) {
    this.matrix = matrix;
    this.blas = matrix.blas();
    this.weightColumn = weightColumn;
    products =
        blas.allocate(
            Math.min(
                blas.onGpu() ? GPU_PRODUCTS : HOST_PRODUCTS,
                matrix.maxBlockRows() * MAX_CENTERS_AT_ONCE));
    assigner = blas.onGpu() ? new GpuAssigner(blas, products) : new HostAssigner();
    distances = blas.allocate(matrix.rows());
    labels = blas.allocate(matrix.rows());
    lastLabels = blas.allocate(matrix.rows());
  }

  FeatureMatrix matrix() {
    return matrix;
  }

  /** From now on each row counts as if its length were 1. All ranks call it. */
  void normalize() {
    try (Centers origin = Centers.upload(blas, new double[1][matrix.width()])) {
      assign(origin, 0);
    }
    double[] factors = Arrays.stream(distances()).map(square -> 1 / Math.sqrt(square)).toArray();
    double zeros = Arrays.stream(factors).filter(Double::isInfinite).count();
    if (blas.sumInStep(zeros)[0] > 0) {
      throw new InvalidInputException(
          "Cosine distance is not defined for zero-length vectors. Drop them first.");
    }
    scales = blas.copyOf(factors);
  }

  /**
   * Assigns all ranks' rows to their nearest centers, of two that are as near to the first. It is
   * one step of {@code comm}, with one allreduce.
   */
  public ClusterTotals round(Communicator comm, double[][] centers) {
    swapLabels();
    return comm.withRecovery(
        () ->
            addUp(
                centers,
                totals -> {
                  comm.allReduce(totals.buffer(), ReduceOp.SUM);
                  return totals.toArray();
                }));
  }

  /** Is a {@link #round} over this rank's rows alone. */
  public ClusterTotals localRound(double[][] centers) {
    swapLabels();
    return addUp(centers, Doubles::toArray);
  }

  /** A round only reads the last labels and overwrites the others, so it may run again. */
  private void swapLabels() {
    Doubles spare = lastLabels;
    lastLabels = labels;
    labels = spare;
  }

  private ClusterTotals addUp(double[][] points, Function<Doubles, double[]> finish) {
    int k = points.length;
    try (Centers centers = Centers.upload(blas, points);
        Doubles totals = blas.allocate(ClusterTotals.length(k, matrix.width()))) {
      Doubles counts = totals.slice(k * matrix.width(), k + 2);
      matrix.forEachBlock(
          block -> {
            Assignment rows = assignmentOf(block);
            Doubles weights = block.column(weightColumn);
            assign(rows, centers, 0);
            assigner.addRows(rows, weights, k, totals);
            assigner.addCounts(rows, weights, partOf(lastLabels, block), k, counts);
          });
      return new ClusterTotals(k, matrix.width(), finish.apply(totals));
    }
  }

  /** Moves each row to one of these centers, if that is nearer than all those before. */
  void assign(Centers centers, int before) {
    matrix.forEachBlock(block -> assign(assignmentOf(block), centers, before));
  }

  private void assign(Assignment rows, Centers centers, int before) {
    int step = products.length() / rows.block().rows();
    for (int first = 0; first < centers.count(); first += step) {
      Centers some = centers.slice(first, Math.min(step, centers.count() - first));
      rows.block().multiply(some.values(), some.count(), products);
      assigner.pick(rows, some, before + first, products);
    }
  }

  /** Returns each row's squared distance to its center. */
  double[] distances() {
    return distances.toArray();
  }

  /** Returns how many of all ranks' rows each center has. All ranks call it. */
  double[] countRows(int k) {
    double[] counts = new double[k];
    for (double label : labels.toArray()) {
      counts[(int) label - 1]++;
    }
    return blas.sumInStep(counts);
  }

  /** Returns the rows that the ranks have chosen, in rank order. All ranks call it. */
  double[][] gather(int[] chosen) {
    Communicator comm = blas.comm();
    long[] starts = startsOfRanks(chosen.length);
    int count = Math.toIntExact(starts[comm.size()]);
    int width = matrix.width();
    if (count == 0) {
      return new double[0][];
    }
    // Each chosen row is a cluster of its own, whose sum is the row.
    double[] places = new double[matrix.rows()];
    for (int i = 0; i < chosen.length; i++) {
      places[chosen[i]] = starts[comm.rank()] + i + 1.0;
    }
    double[] all =
        comm.withRecovery(
            () -> {
              try (Doubles own = blas.copyOf(places);
                  Doubles sums = blas.allocate((long) count * width)) {
                matrix.forEachBlock(
                    block -> assigner.addRows(assignmentOf(block, own), null, count, sums));
                return blas.sumOverRanks(sums);
              }
            });
    return rowsOf(all, width);
  }

  static double[][] rowsOf(double[] all, int width) {
    double[][] rows = new double[all.length / width][];
    Arrays.setAll(rows, i -> Arrays.copyOfRange(all, i * width, (i + 1) * width));
    return rows;
  }

  /** Returns the sum of the counts before each rank's, and then of all. All ranks call it. */
  long[] startsOfRanks(int count) {
    double[] counts = new double[blas.comm().size() + 1];
    counts[blas.comm().rank() + 1] = count;
    long[] starts = Arrays.stream(blas.sumInStep(counts)).mapToLong(Math::round).toArray();
    Arrays.parallelPrefix(starts, Long::sum);
    return starts;
  }

  private Assignment assignmentOf(FeatureBlock block) {
    return assignmentOf(block, labels);
  }

  private Assignment assignmentOf(FeatureBlock block, Doubles clusters) {
    return new Assignment(
        block,
        scales == null ? null : partOf(scales, block),
        partOf(clusters, block),
        partOf(distances, block));
  }

  private static Doubles partOf(Doubles ofAllRows, FeatureBlock block) {
    return ofAllRows.slice(block.firstRow(), block.rows());
  }

  @Override
  public void close() {
    products.close();
    distances.close();
    labels.close();
    lastLabels.close();
    if (scales != null) {
      scales.close();
    }
  }
}
