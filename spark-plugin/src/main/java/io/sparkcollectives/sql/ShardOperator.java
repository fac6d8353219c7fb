package io.sparkcollectives.sql;

import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.plugin.SparkSpillFiles;
import io.sparkcollectives.rank.RankContext;
import io.sparkcollectives.rank.RankShard;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.Supplier;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.TaskCompletionListener;

/** An operator whose ranks first load all of their rows. */
abstract class ShardOperator extends RankOperator {
  private static final long serialVersionUID = 1L;

  private final List<StructType> inputSchemas;

  ShardOperator(
      String name, List<Reduction> reductions, List<StructType> inputSchemas, StructType schema) {
    super(name, reductions, schema);
    this.inputSchemas = inputSchemas;
  }

  /** Returns a rank's output, on its executor. */
  abstract Iterator<InternalRow> run(RankContext rank, List<RankShard> shards, StageMetrics metrics)
      throws Exception;

  @Override
  final Prepared prepare(List<RDD<InternalRow>> inputs, int ranks, StageMetrics metrics) {
    List<RDD<InternalRow>> placed = new ArrayList<>();
    for (int i = 0; i < inputs.size(); i++) {
      placed.add(Placement.onRanks(inputs.get(i), inputSchemas.get(i), ranks, metrics));
    }
    return new Prepared(placed, (rank, rows) -> run(rank, load(rank, rows), metrics));
  }

  private List<RankShard> load(RankContext rank, List<Supplier<Iterator<InternalRow>>> rows) {
    List<RankShard> shards = new ArrayList<>();
    for (int i = 0; i < rows.size(); i++) {
      shards.add(
          closeWithTask(
              RankShard.load(rank, inputSchemas.get(i), rows.get(i), SparkSpillFiles.get())));
    }
    return shards;
  }

  static RankShard closeWithTask(RankShard shard) {
    TaskCompletionListener closer = task -> shard.close();
    TaskContext.get().addTaskCompletionListener(closer);
    return shard;
  }
}
