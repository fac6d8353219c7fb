package io.sparkcollectives.sql;

import java.util.List;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.SparkStrategy;

/** Teaches Spark's planner the one way to run a {@link CollectivePlan}. */
final class CollectiveStrategy extends SparkStrategy {
  private static final CollectiveStrategy INSTANCE = new CollectiveStrategy();

  private CollectiveStrategy() {}

  /** Adds this to a session's strategies, once, so that users need no SQL extension setting. */
  static synchronized void addTo(SparkSession session) {
    List<SparkStrategy> strategies = Seqs.toJava(session.experimental().extraStrategies());
    if (!strategies.contains(INSTANCE)) {
      strategies.add(INSTANCE);
      session.experimental().extraStrategies_$eq(Seqs.of(strategies));
    }
  }

  @Override
  public scala.collection.immutable.List<SparkPlan> apply(LogicalPlan plan) {
    if (!(plan instanceof CollectivePlan collective)) {
      return Seqs.of(List.of());
    }
    List<SparkPlan> children = Seqs.toJava(plan.children()).stream().map(this::planLater).toList();
    return Seqs.of(
        List.of(new CollectiveExec(collective.stage(), plan.output(), Seqs.of(children))));
  }
}
