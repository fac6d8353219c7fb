package io.sparkcollectives.internal.ml.linear;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.internal.ml.CheckpointSchedule;
import io.sparkcollectives.internal.ml.linear.BreezeOptimizer.Search;
import io.sparkcollectives.internal.ml.linear.Objective.Evaluation;
import java.util.Arrays;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Minimizes an objective that all ranks evaluate together. Only rank 0 runs the optimizer, and it
 * broadcasts each point. If every rank ran one, two machines whose BLAS rounds differently would
 * sooner or later take different steps.
 */
final class RootSearch {
  /** What the tab calls the values that a fit reports. */
  static final String OBJECTIVE = "objective";

  private static final int ROOT = 0;

  // A message is a point, and then one of these.
  private static final double EVALUATE = 0;
  private static final double END = 1;

  /**
   * Where a search has ended.
   *
   * @param history the objective at the start and after each iteration. Only rank 0 has it.
   */
  record Minimum(double[] point, double[] history) {}

  private record Round(double[] point, @Nullable Evaluation evaluation) {}

  private final Communicator comm;
  private final Objective objective;
  private final CheckpointSchedule checkpoints;
  private @Nullable Search search;
  private long evaluations;

  private RootSearch(Communicator comm, Objective objective) {
    this.comm = comm;
    this.objective = objective;
    this.checkpoints = new CheckpointSchedule(comm);
  }

  /**
   * All ranks call this, outside any step. It goes on from the last checkpoint, if there is one.
   *
   * @param objective is evaluated inside a step
   */
  static Minimum minimize(
      Communicator comm, BreezeOptimizer optimizer, Objective objective, double[] start) {
    RootSearch ranks = new RootSearch(comm, objective);
    return comm.rank() == ROOT ? ranks.lead(optimizer, start) : ranks.follow(start);
  }

  private Minimum lead(BreezeOptimizer optimizer, double[] start) {
    Objective shared = point -> requireNonNull(round(point, EVALUATE).evaluation);
    Search current =
        comm.<byte[]>restore()
            .map(saved -> optimizer.resume(shared, saved))
            .orElseGet(() -> optimizer.start(shared, start));
    search = current;
    report(current);
    while (!current.hasEnded()) {
      current.iterate();
      report(current);
    }
    return new Minimum(round(current.point(), END).point, current.history());
  }

  private void report(Search current) {
    comm.report(current.iteration(), Map.of(OBJECTIVE, current.value()));
  }

  private Minimum follow(double[] start) {
    Round round;
    do {
      round = round(start, EVALUATE);
    } while (round.evaluation != null);
    return new Minimum(round.point, new double[0]);
  }

  /** Does on all ranks what rank 0's arguments say. */
  private Round round(double[] point, double request) {
    Round round =
        comm.withRecovery(
            () -> {
              double[] message = Arrays.copyOf(point, point.length + 1);
              message[point.length] = request;
              comm.broadcast(Buffer.wrap(message), ROOT);
              double[] agreed = Arrays.copyOf(message, point.length);
              return new Round(agreed, message[point.length] == END ? null : objective.at(agreed));
            });
    // The first evaluation only starts the search, so there is nothing to save yet.
    if (round.evaluation != null && evaluations++ > 0) {
      checkpoints.afterIteration(() -> search == null ? null : search.save());
    }
    return round;
  }
}
