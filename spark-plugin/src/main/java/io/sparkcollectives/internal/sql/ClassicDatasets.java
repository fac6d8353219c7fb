package io.sparkcollectives.internal.sql;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.NoSuchElementException;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.unsafe.Platform;

/**
 * Reaches the kind of Dataset that has a plan in this JVM. Its class moved to another package in
 * Spark 4, and a Connect client does not have it, so it is never named.
 */
public final class ClassicDatasets {
  private ClassicDatasets() {}

  static void requireBatch(Dataset<?> dataset) {
    factoryOf(dataset);
    if (dataset.isStreaming()) {
      throw new UnsupportedOperationException(
          "Streaming Datasets are not supported yet. Run the collective on each micro-batch, in"
              + " foreachBatch.");
    }
  }

  /**
   * Returns the rows of a plan, in the session of {@code sibling}. If this took a {@code
   * LogicalPlan}, callers would not load on a Connect client, even to refuse it.
   */
  public static Dataset<Row> ofPlan(Dataset<?> sibling, Object plan) {
    try {
      return ((Dataset<?>) factoryOf(sibling).invoke(null, sibling.sparkSession(), plan)).toDF();
    } catch (InvocationTargetException | IllegalAccessException e) {
      if (e.getCause() != null) {
        // An AnalysisException must reach the user as it is, though Java takes it for checked.
        Platform.throwException(e.getCause());
      }
      throw new IllegalStateException("Spark did not accept the plan\n" + plan, e);
    }
  }

  private static Method factoryOf(Dataset<?> dataset) {
    try {
      return Stream.of(dataset.getClass().getMethods())
          .filter(method -> method.getName().equals("ofRows") && method.getParameterCount() == 2)
          .findAny()
          .orElseThrow();
    } catch (NoSuchElementException | NoClassDefFoundError e) {
      // A client alone lacks even some of the types that its Dataset's methods name.
      throw new UnsupportedOperationException(
          "Spark Connect is not supported yet in Java and Scala. Use Python, or start a classic"
              + " session, with a master in place of a remote.");
    }
  }
}
