package io.sparkcollectives.internal.sql;

import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.executor.RankInput;
import io.sparkcollectives.internal.executor.SparkSpillFiles;
import io.sparkcollectives.internal.shard.RankShard;
import io.sparkcollectives.internal.sql.rdd.WholeCacheRdd;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.TaskCompletionListener;

/** An operator whose ranks first load all of their rows. */
abstract class ShardLoadingOperator extends CollectiveOperator {
  private static final long serialVersionUID = 1L;

  private final List<StructType> inputSchemas;

  ShardLoadingOperator(
      String name, List<Reduction> reductions, List<StructType> inputSchemas, StructType schema) {
    super(name, reductions, schema);
    this.inputSchemas = inputSchemas;
  }

  /** Returns each input with a partition for each rank. */
  final List<RDD<InputBatch>> place(List<RDD<InputBatch>> inputs, CollectiveStage stage) {
    return IntStream.range(0, inputs.size())
        .mapToObj(i -> place(inputs.get(i), inputSchemas.get(i), stage))
        .toList();
  }

  static List<RDD<InputBatch>> read(List<SparkPlan> children, CollectiveStage stage) {
    List<RDD<InputBatch>> inputs = new ArrayList<>();
    for (int i = 0; i < children.size(); i++) {
      RDD<InputBatch> input = read(children, i, stage);
      boolean lone = stage.spec().ranks() == 1 && ColumnarScans.readsCache(children.get(i));
      inputs.add(lone ? WholeCacheRdd.of(input).orElse(input) : input);
    }
    return inputs;
  }

  static RDD<InputBatch> read(List<SparkPlan> children, int index, CollectiveStage stage) {
    RDD<InputBatch> input = ColumnarScans.read(children.get(index), stage.metrics());
    StageSpec spec = stage.spec();
    return spec.keyed().get(index) ? KeyedInputs.padded(input, spec.ranks()) : input;
  }

  static RDD<InputBatch> place(RDD<InputBatch> input, StructType schema, CollectiveStage stage) {
    StageSpec spec = stage.spec();
    return !spec.balanced() && RowDistribution.canStay(input, spec.ranks())
        ? input
        : RowDistribution.moveToRanks(
            input, schema, spec.ranks(), spec.balanced(), stage.metrics());
  }

  /** Returns a shard of each input, which is closed when the task ends. */
  final List<RankShard> load(RankContext rank, List<RankInput<InputBatch>> inputs) {
    List<RankShard> shards = new ArrayList<>();
    for (int i = 0; i < inputs.size(); i++) {
      RankInput<InputBatch> input = inputs.get(i);
      shards.add(
          closeWithTask(
              RankShard.load(
                  rank, inputSchemas.get(i), () -> RankInputs.open(input), SparkSpillFiles.get())));
    }
    return shards;
  }

  /** Returns a shard's rows as the rank's output. */
  static Iterator<byte[]> outputOf(RankShard shard, StageMetrics metrics) {
    metrics.outputRows().add(shard.rowCount());
    return shard.store().encoded();
  }

  static RankShard closeWithTask(RankShard shard) {
    TaskCompletionListener closer = task -> shard.close();
    TaskContext.get().addTaskCompletionListener(closer);
    return shard;
  }
}
