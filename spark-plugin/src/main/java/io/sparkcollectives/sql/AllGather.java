package io.sparkcollectives.sql;

import io.sparkcollectives.rank.AllGatherRows;
import io.sparkcollectives.rank.RankContext;
import io.sparkcollectives.rank.RankShard;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** Gives every row to every rank. */
final class AllGather extends ShardOperator {
  private static final long serialVersionUID = 1L;

  AllGather(StructType schema) {
    super("allGather", List.of(), List.of(schema), schema);
  }

  @Override
  double estimateBytes(double inputBytes, int ranks) {
    return inputBytes * ranks;
  }

  @Override
  Iterator<InternalRow> run(RankContext rank, List<RankShard> shards, StageMetrics metrics) {
    return closeWithTask(AllGatherRows.run(rank, shards.get(0))).internalRows();
  }
}
