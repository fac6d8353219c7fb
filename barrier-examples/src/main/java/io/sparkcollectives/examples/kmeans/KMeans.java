package io.sparkcollectives.examples.kmeans;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.ReduceOp;
import java.io.Serializable;
import java.util.Optional;
import java.util.function.Consumer;

/** Lloyd's algorithm on one rank. The rows stay on its device, and a round is one allreduce. */
public final class KMeans {
  private KMeans() {}

  /**
   * How the rows fall to some centers. It is the same on all ranks.
   *
   * @param iterations how often the centers have moved
   * @param cost the sum of each row's squared distance to its nearest center
   * @param moved the rows whose nearest center was another one before
   */
  public record Model(int iterations, double[][] centers, long[] sizes, double cost, long moved) {}

  /** What a step returns: each row's cluster, and all ranks' {@link ClusterTotals}. */
  private record RoundResult(Buffer labels, ClusterTotals totals) {}

  /**
   * A checkpoint. The rows' clusters follow from the centers that they were last assigned to.
   *
   * @param iterations how often the centers have moved to become {@code next}
   */
  private record Saved(int iterations, double[][] last, double[][] next) implements Serializable {}

  /** Is the {@code fit} below, with no checkpoints. */
  public static Model fit(
      Communicator comm,
      Buffer rows,
      double[][] start,
      int maxIterations,
      Consumer<Model> progress) {
    return fit(comm, rows, start, maxIterations, 0, progress);
  }

  /**
   * Moves the centers until no row changes its cluster, or {@code maxIterations} times. A row that
   * is as near to two centers joins the first, and a center without rows stays where it is.
   *
   * @param rows this rank's rows, as row-major {@code FLOAT64}; there may be none
   * @param start the first centers, the same on all ranks
   * @param checkpointEvery the rounds between checkpoints, or 0 for none. It goes on from the last.
   * @param progress is called after each round
   */
  public static Model fit(
      Communicator comm,
      Buffer rows,
      double[][] start,
      int maxIterations,
      int checkpointEvery,
      Consumer<Model> progress) {
    try (Assigner assigner =
        comm.backend() == Backend.NCCL ? new GpuAssigner(comm) : new CpuAssigner()) {
      Optional<Saved> saved = comm.restore();
      double[][] centers = saved.map(Saved::next).orElse(start);
      if (centers.length != start.length || centers[0].length != start[0].length) {
        throw new IllegalArgumentException(
            "The checkpoint has %d centers of %d features, not %d of %d. Use another directory."
                .formatted(centers.length, centers[0].length, start.length, start[0].length));
      }
      Buffer labels = comm.allocate(ElementType.INT32, rows.count() / start[0].length);
      if (saved.isPresent()) {
        assignAgain(comm, assigner, rows, saved.get().last, labels);
      }
      for (int iterations = saved.map(Saved::iterations).orElse(0); ; iterations++) {
        RoundResult round = round(comm, assigner, rows, centers, labels);
        labels.close();
        labels = round.labels;

        ClusterTotals totals = round.totals;
        Model model = new Model(iterations, centers, totals.sizes(), totals.cost(), totals.moved());
        progress.accept(model);
        if (model.moved == 0 || iterations >= maxIterations) {
          labels.close();
          return model;
        }
        centers = totals.means(centers);
        if (checkpointEvery > 0 && (iterations + 1) % checkpointEvery == 0) {
          comm.checkpoint(new Saved(iterations + 1, model.centers, centers));
        }
      }
    }
  }

  private static void assignAgain(
      Communicator comm, Assigner assigner, Buffer rows, double[][] centers, Buffer labels) {
    ClusterTotals.Offsets offsets = new ClusterTotals.Offsets(centers.length, centers[0].length);
    try (Buffer none = comm.allocate(ElementType.INT32, labels.count());
        Buffer unused = comm.allocate(ElementType.FLOAT64, offsets.length())) {
      assigner.assign(rows, centers, none, labels, unused);
    }
  }

  /** The step may run again after a fault, so it only reads what it did not allocate. */
  private static RoundResult round(
      Communicator comm, Assigner assigner, Buffer rows, double[][] centers, Buffer before) {
    ClusterTotals.Offsets offsets = new ClusterTotals.Offsets(centers.length, centers[0].length);
    return comm.withRecovery(
        () -> {
          Buffer after = comm.allocate(ElementType.INT32, before.count());
          try (Buffer totals = comm.allocate(ElementType.FLOAT64, offsets.length())) {
            assigner.assign(rows, centers, before, after, totals);
            comm.allReduce(totals, ReduceOp.SUM);
            return new RoundResult(after, new ClusterTotals(offsets, totals.toDoubleArray()));
          }
        });
  }
}
