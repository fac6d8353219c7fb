package io.sparkcollectives.sql;

import io.sparkcollectives.rank.AllReduceRows;
import java.io.Serializable;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.execution.metric.SQLMetrics;

/** What Spark's SQL tab shows on a collective's node. */
record StageMetrics(SQLMetric ranks, SQLMetric movedRows, SQLMetric outputRows, SQLMetric gpuRanks)
    implements Serializable {

  static StageMetrics create(SparkContext context) {
    return new StageMetrics(
        SQLMetrics.createMetric(context, "number of ranks"),
        SQLMetrics.createMetric(context, "number of rows shuffled to ranks"),
        SQLMetrics.createMetric(context, "number of output rows"),
        SQLMetrics.createMetric(context, "number of ranks that reduced on the GPU"));
  }

  /** Records where a rank's local reduction ran, after it has. */
  void countReduction(AllReduceRows reducer) {
    gpuRanks.add(reducer.reducedOnGpu() ? 1L : 0L);
  }

  scala.collection.immutable.Map<String, SQLMetric> byKey() {
    return new scala.collection.immutable.Map.Map4<>(
        "numRanks", ranks,
        "numShuffledRows", movedRows,
        "numOutputRows", outputRows,
        "numGpuReductions", gpuRanks);
  }
}
