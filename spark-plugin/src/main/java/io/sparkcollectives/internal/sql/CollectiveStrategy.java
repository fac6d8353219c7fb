package io.sparkcollectives.internal.sql;

import io.sparkcollectives.internal.sql.rdd.ScalaSeqs;
import java.util.List;
import java.util.UUID;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Repartition;
import org.apache.spark.sql.catalyst.plans.logical.RepartitionByExpression;
import org.apache.spark.sql.catalyst.plans.logical.ReturnAnswer;
import org.apache.spark.sql.catalyst.trees.TreeNodeTag;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.SparkStrategy;
import scala.Option;

/** Teaches Spark's planner the one way to run a {@link CollectivePlan}. */
final class CollectiveStrategy extends SparkStrategy {
  private static final CollectiveStrategy INSTANCE = new CollectiveStrategy();
  private static final TreeNodeTag<Boolean> DECIDES_RANKS =
      new TreeNodeTag<>("collectives.decidesRanks");

  /** Stands for a query that runs outside any SQL execution, as under {@code Dataset.rdd}. */
  static final TreeNodeTag<Object> QUERY = new TreeNodeTag<>("collectives.query");

  /** On the root of a subquery, which Spark plans by itself, just after the query around it. */
  private static final TreeNodeTag<Object> OUTER_QUERY = new TreeNodeTag<>("collectives.outer");

  private CollectiveStrategy() {}

  /** Adds this to a session's strategies, once, so that users need no SQL extension setting. */
  static synchronized void addTo(SparkSession session) {
    List<SparkStrategy> strategies = ScalaSeqs.toJava(session.experimental().extraStrategies());
    if (!strategies.contains(INSTANCE)) {
      strategies.add(INSTANCE);
      session.experimental().extraStrategies_$eq(ScalaSeqs.of(strategies));
    }
  }

  @Override
  public scala.collection.immutable.List<SparkPlan> apply(LogicalPlan plan) {
    if (plan instanceof ReturnAnswer answer) {
      Option<Object> outer = answer.child().getTagValue(OUTER_QUERY);
      markQuery(plan, outer.isDefined() ? outer.get() : UUID.randomUUID());
    }
    if (plan instanceof RepartitionByExpression by && by.getTagValue(DECIDES_RANKS).isDefined()) {
      // Spark would drop this shuffle after one on the same keys, and then merge that one's
      // partitions. The coalesce merges nothing: it only hides how the child is partitioned.
      LogicalPlan opaque = new Repartition(Integer.MAX_VALUE, false, by.child());
      // The copy has no tag, so Spark plans it.
      return ScalaSeqs.of(List.of(planLater(by.withNewChildInternal(opaque))));
    }
    if (!(plan instanceof CollectivePlan collective)) {
      return ScalaSeqs.of(List.of());
    }
    ScalaSeqs.toJava(plan.children()).forEach(CollectiveStrategy::markLastRepartition);
    List<SparkPlan> children =
        ScalaSeqs.toJava(plan.children()).stream().map(this::planLater).toList();
    CollectiveExec exec =
        new CollectiveExec(collective.stage(), plan.output(), ScalaSeqs.of(children));
    Option<Object> query = plan.getTagValue(QUERY);
    if (query.isDefined()) {
      exec.setTagValue(QUERY, query.get());
    }
    return ScalaSeqs.of(List.of(exec));
  }

  /** Spark plans a copy for each query. Adaptive execution plans parts of that copy again. */
  private static void markQuery(LogicalPlan plan, Object query) {
    if (plan instanceof CollectivePlan && plan.getTagValue(QUERY).isEmpty()) {
      plan.setTagValue(QUERY, query);
    }
    ScalaSeqs.toJava(plan.subqueries()).forEach(root -> root.setTagValue(OUTER_QUERY, query));
    ScalaSeqs.toJava(plan.children()).forEach(child -> markQuery(child, query));
  }

  private static void markLastRepartition(LogicalPlan plan) {
    if (plan instanceof RepartitionByExpression by) {
      if (by.optNumPartitions().isDefined()) {
        by.setTagValue(DECIDES_RANKS, true);
      }
    } else if (plan.children().size() == 1) {
      markLastRepartition(plan.children().head());
    }
  }
}
