package io.sparkcollectives.internal.sql;

import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.internal.columnar.BatchCodec;
import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.columnar.RowIterators;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.shard.AllReduceRows;
import io.sparkcollectives.internal.shard.RankShard;
import io.sparkcollectives.internal.sql.rdd.RowRdds;
import io.sparkcollectives.internal.sql.rdd.ScalaSeqs;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.BoundReference;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.JoinedRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/** Adds the results of reductions over all rows to each row. */
final class WithAllReduceOperator extends ShardLoadingOperator {
  private static final long serialVersionUID = 1L;

  private final AllReduceRows reducer;
  private final StructType kept;
  private final StructType loaded;

  /** The ranks load rows of {@code loaded}, which begins with the columns of {@code kept}. */
  WithAllReduceOperator(
      List<Reduction> reductions, AllReduceRows reducer, StructType kept, StructType loaded) {
    super("withAllReduce", reductions, List.of(loaded), concat(kept, reducer.resultSchema()));
    this.reducer = reducer;
    this.kept = kept;
    this.loaded = loaded;
  }

  private static StructType concat(StructType left, StructType right) {
    return new StructType(
        Stream.concat(Stream.of(left.fields()), Stream.of(right.fields()))
            .toArray(StructField[]::new));
  }

  @Override
  double estimateBytes(double inputBytes, int ranks) {
    return inputBytes * schema().defaultSize() / Math.max(1, kept.defaultSize());
  }

  /** Each partition has the results once and then its batches, and the reader joins them. */
  @Override
  RDD<InternalRow> execute(List<SparkPlan> children, CollectiveStage stage) {
    StageSpec spec = stage.spec();
    StageMetrics metrics = stage.metrics();
    RDD<InputBatch> input = read(children, 0, stage);
    RDD<byte[]> batches =
        spec.balanced()
                || RowDistribution.canStay(input, spec.ranks())
                || !RowDistribution.routesInOneOrder(input, spec.ranks())
            ? stage.runForBatches(
                List.of(place(input, loaded, stage)),
                (rank, own) -> reduce(rank, load(rank, own).get(0), metrics))
            : new RowsBesideRanks(reducer, loaded, spec.ranks(), metrics).run(input, stage);
    return RowRdds.mapPartitions(batches, this::join);
  }

  private Iterator<byte[]> reduce(RankContext rank, RankShard shard, StageMetrics metrics) {
    InternalRow results = reducer.run(rank, shard.store()::batches, false);
    metrics.countReduction(reducer);
    Iterator<byte[]> first =
        new BatchCodec(reducer.resultSchema())
            .encode(new InputBatch.RowStream(List.of(results).iterator()));
    return RowIterators.concat(first, outputOf(shard, metrics));
  }

  private Iterator<InternalRow> join(Iterator<byte[]> batches) {
    InternalRow results =
        new BatchCodec(reducer.resultSchema()).decode(batches.next()).rows().next();
    UnsafeProjection output = outputOfJoinedRow();
    JoinedRow joined = new JoinedRow();
    return RowIterators.map(
        InputBatch.rowsOf(RowIterators.map(batches, new BatchCodec(loaded)::decode)),
        row -> output.apply(joined.apply(row, results)));
  }

  /** Skips the columns that were loaded only to be reduced. */
  private UnsafeProjection outputOfJoinedRow() {
    List<Expression> columns = new ArrayList<>();
    StructField[] fields = schema().fields();
    for (int i = 0; i < fields.length; i++) {
      int ordinal = i < kept.size() ? i : i - kept.size() + loaded.size();
      columns.add(new BoundReference(ordinal, fields[i].dataType(), true));
    }
    return UnsafeProjection.create(ScalaSeqs.<Expression>of(columns));
  }
}
