package io.sparkcollectives.examples.stats;

import static org.apache.spark.sql.functions.lit;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.examples.cli.Report;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;

/** The check must fail on a wrong result, or its "yes" means nothing. */
class SqlCheckTest {
  @Test
  void findsAWrongFigureAndAWrongRow() throws IOException {
    try (SparkSession spark =
        SparkSession.builder().master("local[1]").config("spark.ui.enabled", false).getOrCreate()) {
      String rows = "SELECT * FROM VALUES (0L, array(1d)), (1L, array(%dd)) AS t(row, features)";
      Row summary =
          spark
              .sql(
                  "SELECT 2L rows, array(2.001d) mean, array(1d) min, array(3d) max, array(4d) sum")
              .first();
      List<Row> received =
          Stream.of(3, 4)
              .map(
                  value ->
                      spark
                          .sql(rows.formatted(value))
                          .groupBy(lit("rank"))
                          .agg(SqlCheck.COUNT, SqlCheck.CHECKSUM)
                          .first())
              .toList();
      PrintStream nowhere = new PrintStream(OutputStream.nullOutputStream());
      Report report = new Report(nowhere, nowhere, false);

      new SqlCheck(spark.sql(rows.formatted(3))).compare(summary, received, 2, report);

      assertThatThrownBy(report::finish)
          .hasMessage(
              "The result differs from Spark SQL's: mean[0] is 2.001 and not 2.0, 1 of 2 ranks"
                  + " gathered other rows than the input's");
    }
  }
}
