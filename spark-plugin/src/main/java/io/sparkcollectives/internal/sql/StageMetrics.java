package io.sparkcollectives.internal.sql;

import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.protocol.CallStats;
import io.sparkcollectives.internal.shard.AllReduceRows;
import java.io.Serializable;
import java.util.Map;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.execution.metric.SQLMetrics;
import org.apache.spark.util.TaskCompletionListener;
import scala.collection.immutable.Map$;

/** What Spark's SQL tab shows on a collective's node. */
record StageMetrics(
    SQLMetric ranks,
    SQLMetric columnarRows,
    SQLMetric deviceRows,
    SQLMetric movedRows,
    SQLMetric outputRows,
    SQLMetric gpuRanks,
    SQLMetric operations,
    SQLMetric bytes,
    SQLMetric waitTime,
    SQLMetric recoveries)
    implements Serializable {

  /** Keeps tasks that never set a metric out of its minimum and median. */
  private static final long UNSET = -1;

  static StageMetrics create(SparkContext context) {
    return new StageMetrics(
        SQLMetrics.createMetric(context, "number of ranks"),
        SQLMetrics.createMetric(context, "number of rows read as columns"),
        SQLMetrics.createMetric(context, "number of rows read as GPU columns"),
        SQLMetrics.createMetric(context, "number of rows shuffled to ranks"),
        SQLMetrics.createMetric(context, "number of output rows"),
        SQLMetrics.createMetric(context, "number of ranks that reduced on the GPU"),
        SQLMetrics.createMetric(context, "number of collective operations"),
        SQLMetrics.createSizeMetric(context, "data moved between ranks", UNSET),
        SQLMetrics.createNanoTimingMetric(context, "time waiting in collectives", UNSET),
        SQLMetrics.createMetric(context, "number of recoveries"));
  }

  /** Counts a rank now, and its usage when its task ends, which is after the last vote. */
  void countRank(RankContext rank) {
    ranks.add(1L);
    // Every rank goes through each recovery.
    boolean countsRecoveries = rank.communicator().rank() == 0;
    TaskCompletionListener count =
        unused -> {
          CallStats stats = rank.stats();
          operations.add(stats.operations());
          bytes.add(stats.bytes());
          waitTime.add(stats.waitNanos());
          recoveries.add(countsRecoveries ? stats.recoveries() : 0L);
        };
    TaskContext.get().addTaskCompletionListener(count);
  }

  /** Records where a rank's local reduction ran, after it has. */
  void countReduction(AllReduceRows reducer) {
    gpuRanks.add(reducer.reducedOnGpu() ? 1L : 0L);
  }

  scala.collection.immutable.Map<String, SQLMetric> byKey() {
    Map<String, SQLMetric> metrics =
        Map.ofEntries(
            Map.entry("numRanks", ranks),
            Map.entry("numColumnarRows", columnarRows),
            Map.entry("numDeviceRows", deviceRows),
            Map.entry("numShuffledRows", movedRows),
            Map.entry("numOutputRows", outputRows),
            Map.entry("numGpuReductions", gpuRanks),
            Map.entry("numOperations", operations),
            Map.entry("dataMoved", bytes),
            Map.entry("waitTime", waitTime),
            Map.entry("numRecoveries", recoveries));
    scala.collection.immutable.Map<String, SQLMetric> map = Map$.MODULE$.empty();
    for (var metric : metrics.entrySet()) {
      map = map.updated(metric.getKey(), metric.getValue());
    }
    return map;
  }
}
