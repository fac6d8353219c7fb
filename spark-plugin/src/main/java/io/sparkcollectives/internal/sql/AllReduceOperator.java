package io.sparkcollectives.internal.sql;

import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.shard.AllReduceRows;
import io.sparkcollectives.internal.sql.rdd.RowRdds;
import java.util.Collections;
import java.util.List;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.SparkPlan;

/** Reduces all rows to one. Rows stream through, and are never held or shuffled. */
final class AllReduceOperator extends CollectiveOperator {
  private static final long serialVersionUID = 1L;

  private final AllReduceRows reducer;

  AllReduceOperator(List<Reduction> reductions, AllReduceRows reducer) {
    super("allReduce", reductions, reducer.resultSchema());
    this.reducer = reducer;
  }

  @Override
  boolean hasOneRow() {
    return true;
  }

  @Override
  double estimateBytes(double inputBytes, int ranks) {
    return schema().defaultSize();
  }

  @Override
  RDD<InternalRow> execute(List<SparkPlan> children, CollectiveStage stage) {
    int ranks = stage.spec().ranks();
    StageMetrics metrics = stage.metrics();
    RDD<InputBatch> input = ColumnarScans.read(children.get(0), metrics);
    boolean partials = !RowDistribution.canStay(input, ranks);
    if (partials) {
      RDD<InputBatch> reduced =
          RowRdds.mapPartitions(input, part -> InputBatch.ofRows(reducer.partial(part)));
      input = RowDistribution.moveToRanks(reduced, reducer.partialSchema(), ranks, false, metrics);
    }
    return stage.runForRows(
        List.of(input),
        (rank, own) -> {
          InternalRow result = reducer.run(rank, () -> RankInputs.open(own.get(0)), partials);
          metrics.countReduction(reducer);
          return rank.communicator().rank() == 0
              ? InputBatch.ofRows(List.of(result).iterator())
              : Collections.emptyIterator();
        });
  }
}
