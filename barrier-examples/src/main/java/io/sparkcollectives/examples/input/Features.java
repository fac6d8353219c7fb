package io.sparkcollectives.examples.input;

import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * An input as the examples use it: at least one row, all of the same length, all values finite.
 *
 * @param rows the columns {@link #ROW} and {@link #VALUES}
 * @param names one for each of a row's values
 */
public record Features(Dataset<Row> rows, long count, List<String> names) {
  /** A row's number in file order, from 0. Files follow one another by name. */
  public static final String ROW = "row";

  /** A row's features, as an array of doubles. */
  public static final String VALUES = "features";

  /** Returns an array of doubles, as a {@code Row} gives it, unboxed. */
  public static double[] unbox(List<Double> values) {
    return values.stream().mapToDouble(x -> x).toArray();
  }
}
