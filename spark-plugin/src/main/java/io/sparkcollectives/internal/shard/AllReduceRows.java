package io.sparkcollectives.internal.shard;

import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.cudf.OptionalCudf;
import io.sparkcollectives.internal.memory.Arena;
import io.sparkcollectives.internal.reduce.ReductionPlan;
import io.sparkcollectives.internal.reduce.TaskReducer;
import java.io.Serializable;
import java.util.Iterator;
import java.util.List;
import java.util.function.Supplier;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** The reductions of one Dataset job. It is made on the driver; each task has its own copy. */
public final class AllReduceRows implements Serializable {
  private static final long serialVersionUID = 1L;

  private final ReductionPlan plan;
  private transient boolean reducedOnGpu;

  /**
   * Plans the reductions of {@code input}'s columns at {@code ordinals}, where a count has -1.
   *
   * @throws IllegalArgumentException if a reduction does not apply to its column's type
   */
  public AllReduceRows(List<Reduction> reductions, StructType input, int[] ordinals, boolean ansi) {
    this.plan = new ReductionPlan(reductions, input, ordinals, ansi);
  }

  public StructType resultSchema() {
    return plan.resultSchema();
  }

  public StructType partialSchema() {
    return plan.partialSchema();
  }

  /**
   * Reduces a partition to at most one {@link UnsafeRow}. It runs in an ordinary task, which may
   * have no GPU, so it works on the host unless a batch lies on one.
   */
  public Iterator<InternalRow> partial(Iterator<? extends InputBatch> batches) {
    return onHost().addBatches(batches, () -> {}).partial().stream().iterator();
  }

  /** Returns a reducer for a task that is no rank. */
  public TaskReducer onHost() {
    return TaskReducer.onHost(plan);
  }

  /**
   * Returns the result, an {@link UnsafeRow} that is the same on all ranks. It recovers in place.
   */
  public InternalRow run(
      RankContext rank, Supplier<Iterator<? extends InputBatch>> batches, boolean rowsArePartials) {
    Arena arena = rank.arena();
    OptionalCudf.warnIfMissing(arena);
    TaskReducer reducer =
        OptionalCudf.isAvailable(arena) && !rowsArePartials
            ? TaskReducer.onDevice(plan, OptionalCudf.reducer(arena))
            : onHost();
    TaskReducer local =
        rank.load(
            () ->
                rowsArePartials
                    ? reducer.addPartials(InputBatch.rowsOf(batches.get()), rank::checkAlive)
                    : reducer.addBatches(batches.get(), rank::checkAlive));
    reducedOnGpu = local.usedDevice();
    return local.allReduce(rank.communicator(), arena);
  }

  /** Returns whether cuDF reduced any of this task's rows in {@link #run}. */
  public boolean reducedOnGpu() {
    return reducedOnGpu;
  }
}
