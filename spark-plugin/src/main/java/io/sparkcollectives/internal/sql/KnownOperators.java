package io.sparkcollectives.internal.sql;

import io.sparkcollectives.internal.sql.rdd.ScalaSeqs;
import java.lang.ref.WeakReference;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.types.StructType;

/**
 * Makes one operator of all that are built under one key. A Spark Connect client sends its whole
 * plan for each use of a result, but uses share a cache or a run only if their operator is the
 * same.
 */
public final class KnownOperators {
  /** An operator is bound to its schemas, and a table may have changed since the last use. */
  private record OperatorKey(String key, List<StructType> inputs, StructType output) {}

  /** Weak, since an operator that no plan holds has nothing to share. */
  private final Map<OperatorKey, WeakReference<StageSpec>> stages = new HashMap<>();

  /** Returns the plan of a result that {@link OperatorBuilder} has made. */
  public synchronized LogicalPlan planOf(String key, Dataset<Row> result) {
    CollectivePlan plan = (CollectivePlan) result.queryExecution().analyzed();
    List<StructType> inputs =
        ScalaSeqs.toJava(plan.children()).stream().map(LogicalPlan::schema).toList();
    OperatorKey full = new OperatorKey(key, inputs, plan.schema());
    stages.values().removeIf(stage -> stage.refersTo(null));
    WeakReference<StageSpec> known = stages.get(full);
    StageSpec stage = known == null ? null : known.get();
    if (stage == null) {
      stage = plan.stage();
      stages.put(full, new WeakReference<>(stage));
    }
    return new CollectivePlan(stage, plan.output(), plan.children());
  }
}
