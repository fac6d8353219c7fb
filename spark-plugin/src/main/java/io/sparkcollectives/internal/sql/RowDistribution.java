package io.sparkcollectives.internal.sql;

import io.sparkcollectives.internal.columnar.BatchCodec;
import io.sparkcollectives.internal.columnar.BatchPartitioner;
import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.columnar.RoutedBatch;
import io.sparkcollectives.internal.columnar.RowIterators;
import io.sparkcollectives.internal.sql.rdd.OrderedShuffleRdd;
import io.sparkcollectives.internal.sql.rdd.RowRdds;
import io.sparkcollectives.internal.sql.rdd.ScalaSeqs;
import io.sparkcollectives.internal.sql.rdd.Shuffles;
import java.io.IOException;
import java.util.Iterator;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkEnv;
import org.apache.spark.rdd.DeterministicLevel;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.RecordBinaryComparator;
import org.apache.spark.sql.execution.UnsafeExternalRowSorter;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.collection.unsafe.sort.PrefixComparators;

/** Decides which rows each rank gets, and moves them there if it must. */
final class RowDistribution {
  private RowDistribution() {}

  /**
   * Returns whether the rows can be computed inside the barrier stage. Spark refuses one in which
   * any RDD has another number of partitions, as below a union or a coalesce, cached or not.
   */
  static boolean canStay(RDD<?> rows, int ranks) {
    // A user's own barrier code would share its BarrierTaskContext with the group.
    return !rows.isBarrier()
        && RowRdds.stageOf(rows).stream().allMatch(rdd -> rdd.getNumPartitions() == ranks);
  }

  /** Shuffles partition r to rank r if there is one for each, and else spreads rows round-robin. */
  static RDD<InputBatch> moveToRanks(
      RDD<InputBatch> input, StructType schema, int ranks, boolean balanced, StageMetrics metrics) {
    RDD<RoutedBatch> routed = route(input, schema, ranks, balanced, metrics);
    return decoded(balanced ? evenly(routed, schema, ranks) : toRanks(routed, ranks), schema);
  }

  /** Returns the batches that {@link #moveToRanks} shuffles. */
  static RDD<RoutedBatch> route(
      RDD<InputBatch> input, StructType schema, int ranks, boolean balanced, StageMetrics metrics) {
    boolean roundRobin = balanced || input.getNumPartitions() != ranks;
    // A retried task must spread rows as the first did. After a shuffle, rows come in any order.
    boolean sort = roundRobin && ranks > 1 && !isDeterminate(input);
    SQLMetric moved = metrics.movedRows();
    return RowRdds.mapPartitionsWithIndex(
        input,
        (index, own) -> {
          Iterator<InputBatch> part = InputBatch.onHost(own);
          Iterator<InputBatch> batches = sort ? InputBatch.ofRows(sorted(part, schema)) : part;
          if (balanced) {
            return counted(BatchPartitioner.inWholeRounds(batches, schema, ranks), moved);
          }
          return counted(
              roundRobin
                  ? BatchPartitioner.roundRobin(batches, schema, ranks, index % ranks)
                  : BatchPartitioner.whole(batches, schema, index),
              moved);
        });
  }

  /** Returns whether {@link #route} gives a task's rows in the same order when it runs again. */
  static boolean routesInOneOrder(RDD<?> input, int ranks) {
    return isDeterminate(input) || (ranks > 1 && input.getNumPartitions() != ranks);
  }

  private static boolean isDeterminate(RDD<?> input) {
    return input.outputDeterministicLevel().equals(DeterministicLevel.DETERMINATE());
  }

  static RDD<InputBatch> decoded(RDD<byte[]> batches, StructType schema) {
    return RowRdds.mapPartitions(batches, part -> decoded(part, schema));
  }

  private static Iterator<RoutedBatch> counted(Iterator<RoutedBatch> batches, SQLMetric rows) {
    return RowIterators.map(
        batches,
        batch -> {
          rows.add((long) BatchCodec.rowCount(batch.bytes()));
          return batch;
        });
  }

  private static Iterator<InputBatch> decoded(Iterator<byte[]> batches, StructType schema) {
    return RowIterators.map(batches, new BatchCodec(schema)::decode);
  }

  private static RDD<byte[]> toRanks(RDD<RoutedBatch> batches, int ranks) {
    return new OrderedShuffleRdd(Shuffles.dependency(batches, ranks), 0, ranks);
  }

  /**
   * Makes the ranks' counts differ by at most one, with no pass to count rows. Each partition has
   * sent whole rounds, and one task spreads what is left of all.
   */
  private static RDD<byte[]> evenly(RDD<RoutedBatch> inRounds, StructType schema, int ranks) {
    ShuffleDependency<?, ?, ?> rounds = Shuffles.dependency(inRounds, ranks + 1);
    RDD<RoutedBatch> rest =
        RowRdds.mapPartitions(
            new OrderedShuffleRdd(rounds, ranks, 1),
            part -> BatchPartitioner.roundRobin(decoded(part, schema), schema, ranks, 0));
    return new OrderedShuffleRdd(rounds, 0, ranks)
        .toJavaRDD()
        .zipPartitions(toRanks(rest, ranks).toJavaRDD(), RowIterators::concat)
        .rdd();
  }

  /** Puts rows in an order that depends only on their bytes. The sorter spills, and cleans up. */
  private static Iterator<InternalRow> sorted(Iterator<InputBatch> batches, StructType schema)
      throws IOException {
    var prefix = new UnsafeExternalRowSorter.PrefixComputer.Prefix();
    UnsafeExternalRowSorter sorter =
        UnsafeExternalRowSorter.createWithRecordComparator(
            schema,
            RecordBinaryComparator::new,
            PrefixComparators.LONG,
            new UnsafeExternalRowSorter.PrefixComputer() {
              @Override
              public Prefix computePrefix(InternalRow row) {
                prefix.value = row.hashCode();
                return prefix;
              }
            },
            SparkEnv.get().memoryManager().pageSizeBytes(),
            /* canUseRadixSort= */ false);
    Iterator<UnsafeRow> unsafe = RowIterators.flatMap(batches, new BatchCodec(schema)::rows);
    while (unsafe.hasNext()) {
      sorter.insertRow(unsafe.next());
    }
    return ScalaSeqs.toJava(sorter.sort());
  }
}
