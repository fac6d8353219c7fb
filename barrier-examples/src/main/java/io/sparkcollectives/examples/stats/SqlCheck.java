package io.sparkcollectives.examples.stats;

import static org.apache.spark.sql.functions.avg;
import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.count;
import static org.apache.spark.sql.functions.max;
import static org.apache.spark.sql.functions.min;
import static org.apache.spark.sql.functions.posexplode;
import static org.apache.spark.sql.functions.sum;
import static org.apache.spark.sql.functions.xxhash64;

import io.sparkcollectives.examples.cli.Report;
import io.sparkcollectives.examples.input.Features;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** The figures of {@link Stats} once more, by plain Spark SQL. */
final class SqlCheck {
  static final Column COUNT = count("*");

  /** Depends on every row's number and values, and not on the order of the rows. */
  static final Column CHECKSUM =
      sum(xxhash64(col(Features.ROW), col(Features.VALUES)).cast("decimal(20,0)"));

  /** Sums in another order round differently. This is relative to a feature's largest value. */
  private static final double TOLERANCE = 1e-9;

  private final Row whole;
  private final List<Row> byFeature;

  SqlCheck(Dataset<Row> rows) {
    whole = rows.agg(COUNT, CHECKSUM).first();
    byFeature =
        rows.select(posexplode(col(Features.VALUES)))
            .groupBy("pos")
            .agg(
                avg("col").as("mean"),
                min("col").as("min"),
                max("col").as("max"),
                sum("col").as("sum"))
            .orderBy("pos")
            .collectAsList();
  }

  /**
   * Reports whether the collectives gave the same, and fails the command if not.
   *
   * @param received for each rank with any rows, its number, {@link #COUNT} and {@link #CHECKSUM}
   */
  void compare(Row summary, List<Row> received, int ranks, Report report) {
    List<String> differences = differencesFrom(summary);
    long complete =
        received.stream()
            .filter(rank -> rank.get(1).equals(whole.get(0)) && rank.get(2).equals(whole.get(1)))
            .count();
    double total =
        summary.<Double>getList(summary.fieldIndex("sum")).stream().mapToDouble(x -> x).sum();
    double sqlTotal = byFeature.stream().mapToDouble(feature -> feature.<Double>getAs("sum")).sum();

    report.line(
        "Sum of all values: %s by allreduce, %s by Spark SQL"
            .formatted(Report.number(total), Report.number(sqlTotal)));
    report.line(
        "Count, mean, min, max and sum equal Spark SQL's: "
            + (differences.isEmpty() ? "yes" : "NO"));
    report.line(
        "Ranks that gathered exactly the input's rows, by count and checksum: %d of %d"
            .formatted(complete, ranks));
    if (complete != ranks) {
      differences.add(
          "%d of %d ranks gathered other rows than the input's".formatted(ranks - complete, ranks));
    }
    report.field("sum", total).field("verified", differences.isEmpty());
    if (!differences.isEmpty()) {
      report.fail("The result differs from Spark SQL's: " + Report.list(differences));
    }
  }

  private List<String> differencesFrom(Row summary) {
    List<String> differences = new ArrayList<>();
    long rows = whole.getLong(0);
    if (summary.<Long>getAs("rows") != rows) {
      differences.add("the count is %s and not %d".formatted(summary.getAs("rows"), rows));
    }
    for (String figure : List.of("mean", "min", "max", "sum")) {
      List<Double> values = summary.getList(summary.fieldIndex(figure));
      for (int i = 0; i < byFeature.size(); i++) {
        Row sql = byFeature.get(i);
        double largest = Math.max(-sql.<Double>getAs("min"), sql.<Double>getAs("max"));
        double allowed =
            switch (figure) {
              case "mean" -> TOLERANCE * largest;
              case "sum" -> TOLERANCE * largest * (double) rows;
              default -> 0;
            };
        double expected = sql.<Double>getAs(figure);
        double actual = values.get(i);
        if (actual != expected && !(Math.abs(actual - expected) <= allowed)) {
          differences.add("%s[%d] is %s and not %s".formatted(figure, i, actual, expected));
        }
      }
    }
    return differences;
  }
}
