package io.sparkcollectives.internal.sql;

import static io.sparkcollectives.internal.sql.OperatorFixtures.row;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import io.sparkcollectives.internal.columnar.RandomRows;
import io.sparkcollectives.internal.sql.rdd.ScalaSeqs;
import java.math.BigDecimal;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.CatalystTypeConverters;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class RowConverterTest {
  private static InternalRow convert(String ddl, Row row) {
    StructType schema = StructType.fromDDL(ddl);
    return RandomRows.copies(
            schema, RowConverter.convert(Collections.singleton(row).iterator(), schema, 3))
        .get(0);
  }

  static Stream<Arguments> valuesThatFit() {
    List<Double> doubles = List.of(1.5, -2.0);
    return Stream.of(
        arguments("array<double>", new double[] {1.5, -2}, ScalaSeqs.of(doubles)),
        arguments("array<double>", new Double[] {1.5, -2.0}, ScalaSeqs.of(doubles)),
        arguments("array<double>", doubles, ScalaSeqs.of(doubles)),
        arguments("array<double>", ScalaSeqs.of(doubles), ScalaSeqs.of(doubles)),
        arguments("array<float>", new float[] {1.5f}, ScalaSeqs.of(List.of(1.5f))),
        arguments("array<bigint>", new long[] {7}, ScalaSeqs.of(List.of(7L))),
        arguments("array<int>", new int[0], ScalaSeqs.of(List.of())),
        arguments("array<tinyint>", new byte[] {7}, ScalaSeqs.of(List.of((byte) 7))),
        arguments("array<boolean>", new boolean[] {true}, ScalaSeqs.of(List.of(true))),
        arguments(
            "array<string>", new String[] {"é", null}, ScalaSeqs.of(Arrays.asList("é", null))),
        arguments(
            "array<array<int>>",
            new int[][] {{1}},
            ScalaSeqs.of(List.of(ScalaSeqs.of(List.of(1))))),
        arguments(
            "map<string, int>", Map.of("k", 1), new scala.collection.immutable.Map.Map1<>("k", 1)),
        arguments(
            "map<string, int>",
            new scala.collection.immutable.Map.Map1<>("k", 1),
            new scala.collection.immutable.Map.Map1<>("k", 1)),
        arguments("struct<a: array<int>>", row(List.of(1)), row(ScalaSeqs.of(List.of(1)))),
        arguments("decimal(4, 2)", new BigDecimal("1.5"), new BigDecimal("1.50")),
        arguments("date", LocalDate.of(2020, 2, 29), java.sql.Date.valueOf("2020-02-29")),
        arguments("timestamp", Instant.EPOCH, new java.sql.Timestamp(0)),
        arguments("interval day to second", Duration.ofHours(2), Duration.ofHours(2)),
        arguments("binary", new byte[] {1, 2}, new byte[] {1, 2}),
        arguments("int", null, null));
  }

  @ParameterizedTest
  @MethodSource
  void valuesThatFit(String type, Object given, Object expected) {
    InternalRow converted = convert("x " + type, row(new Object[] {given}));

    assertThat(CatalystTypeConverters.convertToScala(converted, StructType.fromDDL("x " + type)))
        .isEqualTo(row(new Object[] {expected}));
  }

  static Stream<Arguments> rowsThatDoNotFit() {
    return Stream.of(
        arguments("x int", null, "the row is struct<x:int> and cannot be null"),
        arguments("x int", row(1, 2), "needs 1 values, not 2"),
        arguments(
            "x bigint", row(1), "`x` of the row is bigint and takes Long, not java.lang.Integer"),
        arguments("x int NOT NULL", row((Object) null), "`x` of the row is int and cannot be null"),
        arguments("x string", row(1), "is string and cannot hold this java.lang.Integer"),
        arguments("x date", row("2020-02-29"), "is date and cannot hold this java.lang.String"),
        arguments("x binary", row("text"), "takes byte[], not java.lang.String"),
        arguments("x decimal(2, 1)", row(BigDecimal.TEN), "is decimal(2,1) and cannot hold this"),
        arguments("x array<double>", row(1.0), "takes List or an array, not java.lang.Double"),
        arguments("x array<double>", row(new float[1]), "an element of `x` of the row is double"),
        arguments("x map<int, int>", row(List.of()), "takes Map"),
        arguments("x map<int, int>", row(Collections.singletonMap(null, 1)), "a key of `x`"),
        arguments("x struct<y: int>", row(row("1")), "`y` of `x` of the row is int"),
        arguments("x struct<y: int>", row(1), "takes Row, not java.lang.Integer"));
  }

  @ParameterizedTest
  @MethodSource
  void rowsThatDoNotFit(String ddl, Row row, String problem) {
    assertThatThrownBy(() -> convert(ddl, row))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContainingAll("Row 0 of rank 3", problem);
  }

  @Test
  void aNullIteratorIsAnError() {
    assertThatThrownBy(() -> RowConverter.convert(null, new StructType(), 3))
        .hasMessageContainingAll("returned null on rank 3", "empty iterator");
  }
}
