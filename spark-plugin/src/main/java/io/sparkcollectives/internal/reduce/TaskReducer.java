package io.sparkcollectives.internal.reduce;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.memory.Arena;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.PrimitiveIterator;
import java.util.stream.LongStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.jspecify.annotations.Nullable;

/** Runs a plan in one task: over its rows, and then across ranks. It keeps only one batch. */
public final class TaskReducer {
  /** All operands' batches together: what a core's cache holds, or enough to keep a GPU busy. */
  private static final int HOST_BATCH_WORDS = 1 << 15;

  private static final int DEVICE_BATCH_WORDS = 1 << 22;

  private final ReductionPlan plan;
  private final List<OperandAccumulator> accumulators;
  private long rows;

  private TaskReducer(ReductionPlan plan, int words, @Nullable DeviceReducer device) {
    int share = words / Math.max(1, plan.operands().size());
    this.plan = plan;
    this.accumulators =
        plan.operands().stream().map(each -> new OperandAccumulator(each, share, device)).toList();
  }

  public static TaskReducer onHost(ReductionPlan plan) {
    return new TaskReducer(plan, HOST_BATCH_WORDS, null);
  }

  public static TaskReducer onDevice(ReductionPlan plan, DeviceReducer device) {
    return new TaskReducer(plan, DEVICE_BATCH_WORDS, device);
  }

  /** Reduces all of the task's input rows. */
  public TaskReducer addBatches(Iterator<? extends InputBatch> input, Runnable checkAlive) {
    input.forEachRemaining(batch -> add(batch, checkAlive));
    return finish();
  }

  /** Takes some of the task's rows, until {@link #finish}. */
  public void add(InputBatch batch, Runnable checkAlive) {
    checkAlive.run();
    if (batch instanceof ReducibleBatch onDevice) {
      rows += onDevice.rowCount();
      List<OperandAccumulator> left = new ArrayList<>(accumulators);
      left.removeIf(each -> each.tryAdd(onDevice));
      if (!left.isEmpty()) {
        addRows(batch.rows(), left, checkAlive);
      }
    } else {
      rows += addRows(batch.rows(), accumulators, checkAlive);
    }
  }

  public TaskReducer finish() {
    accumulators.forEach(OperandAccumulator::finish);
    return this;
  }

  /** Returns the number of rows. */
  private static long addRows(
      Iterator<? extends InternalRow> input, List<OperandAccumulator> to, Runnable checkAlive) {
    long count = 0;
    for (; input.hasNext(); count++) {
      checkAlive.run();
      InternalRow row = input.next();
      for (int i = 0; i < to.size(); i++) {
        to.get(i).add(row);
      }
    }
    return count;
  }

  /** Merges all the {@link #partial}s that were sent to this task. */
  public TaskReducer addPartials(Iterator<InternalRow> partials, Runnable checkAlive) {
    while (partials.hasNext()) {
      checkAlive.run();
      InternalRow partial = partials.next();
      rows += partial.getLong(0);
      for (int i = 0; i < accumulators.size(); i++) {
        if (!partial.isNullAt(i + 1)) {
          accumulators.get(i).merge(partial.getStruct(i + 1, HostTotals.SCHEMA.length()));
        }
      }
    }
    return this;
  }

  /** Returns the totals as a row, unless it had no input. */
  public Optional<InternalRow> partial() {
    if (rows == 0) {
      return Optional.empty();
    }
    @Nullable Object[] values = new Object[1 + accumulators.size()];
    values[0] = rows;
    for (int i = 0; i < accumulators.size(); i++) {
      OperandAccumulator each = accumulators.get(i);
      values[i + 1] = each.lengths().isEmpty() ? null : each.totals().toRow();
    }
    return Optional.of(
        UnsafeProjection.create(plan.partialSchema()).apply(new GenericInternalRow(values)));
  }

  /** Returns whether a device reduced any rows. */
  public boolean usedDevice() {
    return accumulators.stream().anyMatch(OperandAccumulator::usedDevice);
  }

  /** Returns the result over all ranks, which is the same on each. It recovers in place. */
  public InternalRow allReduce(Communicator comm, Arena arena) {
    GlobalTotals global =
        comm.withRecovery(
            () -> {
              agreeOnShapes(comm);
              return exchange(comm, arena);
            });
    return plan.result(global.rows, global.totals);
  }

  /**
   * Afterwards all ranks know each width, and all or none count each element's nulls. Doing it
   * again changes nothing.
   */
  private void agreeOnShapes(Communicator comm) {
    if (plan.operands().stream().allMatch(Operand::isScalars)) {
      // All know these widths, and counting the nulls of so few costs less than a call.
      accumulators.forEach(OperandAccumulator::expectScalars);
      return;
    }
    LongStream.Builder own = LongStream.builder();
    for (OperandAccumulator each : accumulators) {
      each.lengths().asMaxima().forEach(own);
      own.add(each.hasNullElements() ? 1 : 0);
    }
    long[] maxima = own.build().toArray();
    comm.allReduce(maxima, ReduceOp.MAX);
    PrimitiveIterator.OfLong agreed = Arrays.stream(maxima).iterator();
    for (OperandAccumulator each : accumulators) {
      each.lengths().addMaxima(agreed);
      HostTotals totals = each.totals();
      if (agreed.nextLong() == 1) {
        totals.nulls();
      }
    }
  }

  private static final class GlobalTotals {
    private final List<HostTotals> totals = new ArrayList<>();
    private long rows;
  }

  /** It only reads this rank's totals, so that it can run again. */
  private GlobalTotals exchange(Communicator comm, Arena arena) {
    GlobalTotals global = new GlobalTotals();
    FusedAllReduce fused = new FusedAllReduce();
    fused.addCount(rows, count -> global.rows = count);
    List<Moments> ownMoments = new ArrayList<>();
    List<HostTotals> withMoments = new ArrayList<>();
    for (OperandAccumulator each : accumulators) {
      HostTotals own = each.totals();
      HostTotals all = new HostTotals(own.operand, own.width);
      global.totals.add(all);
      fused.addCount(own.rows, count -> all.rows = count);
      if (each.hasNullElements()) {
        fused.add(
            RunningTotalKind.INTEGER_SUM,
            own.width,
            to -> to.copyFrom(own.nulls()),
            sums -> all.nulls = sums);
      }
      for (RunningTotalKind statistic : own.operand.statistics()) {
        fused.add(
            statistic,
            own.width,
            to -> to.copyFrom(own.statistic(statistic)),
            sums -> all.statistics.put(statistic, sums));
      }
      if (own.operand.needs().coMoments()) {
        if (each.hasNullElements()) {
          own.coMoments().makePairwise();
        }
        all.coMoments = own.coMoments().allReduce(comm);
      }
      if (own.operand.needs().moments()) {
        ownMoments.add(own.moments());
        withMoments.add(all);
      }
    }
    Moments own = Moments.concat(ownMoments);
    double[] pivots = own.pivotsFrom(fused);
    fused.run(comm, arena);
    Iterator<Moments> moments = own.allReduce(comm, pivots).splitLike(ownMoments).iterator();
    withMoments.forEach(all -> all.moments = moments.next());
    return global;
  }
}
