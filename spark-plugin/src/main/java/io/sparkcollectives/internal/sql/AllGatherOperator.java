package io.sparkcollectives.internal.sql;

import io.sparkcollectives.internal.shard.AllGatherRows;
import io.sparkcollectives.internal.sql.rdd.RowRdds;
import java.util.List;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.types.StructType;

/** Gives every row to every rank. */
final class AllGatherOperator extends ShardLoadingOperator {
  private static final long serialVersionUID = 1L;

  AllGatherOperator(StructType schema) {
    super("allGather", List.of(), List.of(schema), schema);
  }

  @Override
  double estimateBytes(double inputBytes, int ranks) {
    return inputBytes * ranks;
  }

  @Override
  RDD<InternalRow> execute(List<SparkPlan> children, CollectiveStage stage) {
    StageMetrics metrics = stage.metrics();
    RDD<byte[]> gathered =
        stage.runForBatches(
            place(read(children, stage), stage),
            (rank, own) ->
                outputOf(closeWithTask(AllGatherRows.run(rank, load(rank, own).get(0))), metrics));
    return RowRdds.decode(gathered, schema());
  }
}
