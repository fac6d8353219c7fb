package io.sparkcollectives.internal.sql;

import java.util.List;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.types.StructType;

/** Runs a user's code on each rank. */
final class MapRanksOperator extends ShardLoadingOperator {
  private static final long serialVersionUID = 1L;

  private final ShardBody body;

  MapRanksOperator(List<StructType> inputSchemas, StructType schema, ShardBody body) {
    super("mapRanks", List.of(), inputSchemas, schema);
    this.body = body;
  }

  /** The input says nothing of the output, so it must never look small enough to broadcast. */
  @Override
  double estimateBytes(double inputBytes, int ranks) {
    return Long.MAX_VALUE;
  }

  @Override
  boolean runsFunction() {
    return true;
  }

  @Override
  RDD<InternalRow> execute(List<SparkPlan> children, CollectiveStage stage) {
    return stage.runForRows(
        place(read(children, stage), stage), (rank, own) -> body.run(rank, load(rank, own)));
  }
}
