package io.sparkcollectives.internal.sql.rdd;

import java.lang.ref.WeakReference;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;

/** Gives all uses of one result in a query the same stage, since two runs of it could differ. */
public final class SharedRuns {
  /** Weak, so that Spark removes a stage's output once no plan holds it. */
  private final Map<Object, WeakReference<RDD<InternalRow>>> byQuery = new HashMap<>();

  public synchronized RDD<InternalRow> of(
      @Nullable Object query, Supplier<RDD<InternalRow>> stage) {
    if (query == null) {
      return stage.get();
    }
    byQuery.values().removeIf(rows -> rows.refersTo(null));
    WeakReference<RDD<InternalRow>> known = byQuery.get(query);
    RDD<InternalRow> rows = known == null ? null : known.get();
    if (rows == null) {
      rows = stage.get();
      byQuery.put(query, new WeakReference<>(rows));
    } else if (rows instanceof OneRunRdd checked) {
      checked.markShared();
    }
    return rows;
  }
}
