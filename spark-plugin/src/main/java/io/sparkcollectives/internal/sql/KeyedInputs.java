package io.sparkcollectives.internal.sql;

import io.sparkcollectives.internal.columnar.InputBatch;
import java.util.List;
import java.util.Optional;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.catalyst.plans.logical.Filter;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.plans.logical.RepartitionByExpression;
import org.apache.spark.sql.catalyst.plans.logical.Sort;
import org.apache.spark.sql.catalyst.plans.logical.SubqueryAlias;
import org.apache.spark.sql.catalyst.plans.logical.View;

/** Inputs that the user has partitioned by key. */
final class KeyedInputs {
  private KeyedInputs() {}

  /** Returns whether the user has asked for a partition of keys for each rank. */
  static boolean matchesRanks(Dataset<?> input, int ranks) {
    return repartitionOf(input.queryExecution().analyzed())
        .filter(by -> by.optNumPartitions().contains(ranks))
        .isPresent();
  }

  /** Returns a warning if the ranks will undo the user's partitioning. */
  static Optional<String> warningFor(Dataset<?> input, int ranks) {
    return repartitionOf(input.queryExecution().analyzed())
        .filter(by -> !by.optNumPartitions().contains(ranks))
        .map(
            by ->
                ("The input is partitioned by key, but not into %1$d partitions, so rows of one key"
                        + " may go to different ranks. To keep them together, use repartition(%1$d,"
                        + " keys).")
                    .formatted(ranks));
  }

  private static Optional<RepartitionByExpression> repartitionOf(LogicalPlan plan) {
    if (plan instanceof RepartitionByExpression by) {
      return by.partitionExpressions().isEmpty() ? Optional.empty() : Optional.of(by);
    }
    boolean keepsPartitions =
        plan instanceof Project
            || plan instanceof Filter
            || plan instanceof SubqueryAlias
            || plan instanceof View
            || (plan instanceof Sort sort && !sort.global());
    return keepsPartitions ? repartitionOf(plan.children().head()) : Optional.empty();
  }

  /**
   * Adds empty partitions to an input that {@link #matchesRanks}. Spark makes fewer ranges than it
   * was asked for if its sample has few keys, and those would be spread round-robin.
   */
  static RDD<InputBatch> padded(RDD<InputBatch> input, int ranks) {
    int missing = ranks - input.getNumPartitions();
    if (missing <= 0) {
      return input;
    }
    JavaSparkContext context = JavaSparkContext.fromSparkContext(input.context());
    return input.toJavaRDD().union(context.parallelize(List.<InputBatch>of(), missing)).rdd();
  }
}
