package io.sparkcollectives.internal.columnar;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.catalyst.CatalystTypeConverters;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Test;

class ArrowColumnTest {
  private static List<ArrowColumn> columns(StructType schema, List<UnsafeRow> rows) {
    List<ArrowBuilder> columns =
        ArrowType.of(schema).orElseThrow().children().stream().map(ArrowBuilder::new).toList();
    for (UnsafeRow row : rows) {
      for (int i = 0; i < columns.size(); i++) {
        columns.get(i).add(row, i);
      }
    }
    return columns.stream().map(ArrowBuilder::build).toList();
  }

  @Test
  void rowsOfRandomSchemasComeBackUnchanged() {
    for (int seed = 0; seed < 25; seed++) {
      RandomRows random = new RandomRows(seed);
      StructType schema = random.schema(6, 3);
      List<Row> rows = random.rows(schema, seed * 7);
      scala.Function1<Object, Object> toRow = CatalystTypeConverters.createToScalaConverter(schema);

      List<UnsafeRow> back =
          RandomRows.copies(
              schema, ArrowColumn.toRows(columns(schema, RandomRows.unsafe(schema, rows))));

      assertThat(back.stream().map(row -> RandomRows.plain(toRow.apply(row))).toList())
          .as("seed %d: %s", seed, schema.simpleString())
          .isEqualTo(rows.stream().map(RandomRows::plain).toList());
    }
  }

  @Test
  void onlyColumnsWithNoNullAndOneLengthBecomeADenseBatch() {
    StructType schema = StructType.fromDDL("s smallint, x array<float>");
    Row first = RowFactory.create((short) 1, new Float[] {1f, 2f});
    Map<Row, Boolean> thirds =
        Map.of(
            RowFactory.create((short) 3, new Float[] {5f, 6f}), true,
            RowFactory.create(null, new Float[] {5f, 6f}), false,
            RowFactory.create((short) 3, new Float[] {5f, null}), false,
            RowFactory.create((short) 3, new Float[] {5f, 6f, 7f}), false,
            RowFactory.create((short) 3, new Float[] {5f, 6f, 7f, 8f, 9f}), false,
            RowFactory.create((short) 3, null), false);
    thirds.forEach(
        (third, dense) -> {
          List<UnsafeRow> rows = RandomRows.unsafe(schema, List.of(first, first, third));
          RetainedBatch batch = new BatchCodec(schema).retain(columns(schema, rows)).next();
          assertThat(batch instanceof DenseBatch).as("%s", third).isEqualTo(dense);
          assertThat(RandomRows.copies(schema, batch.rows())).isEqualTo(rows);
        });
  }

  @Test
  void buffersFollowTheArrowFormat() {
    StructType schema = StructType.fromDDL("s struct<name: string>");
    List<Row> rows =
        Stream.of(RowFactory.create("joe"), null, RowFactory.create("mark"))
            .map(struct -> RowFactory.create(new Object[] {struct}))
            .toList();

    ArrowColumn name = columns(schema, RandomRows.unsafe(schema, rows)).get(0).children().get(0);

    int[] offsets = new int[4];
    name.offsets().asIntBuffer().get(offsets);
    assertThat(offsets).containsExactly(0, 3, 3, 7);
    assertThat(StandardCharsets.UTF_8.decode(name.data()).toString()).isEqualTo("joemark");
    assertThat(name.nullCount()).isEqualTo(1);
    assertThat(name.validity().array()).hasSize(64).startsWith(0b101, 0);
  }

  @Test
  void typesThatCudfLacksHaveNoLayout() {
    assertThat(ArrowType.of(new StructType())).isEmpty();
    assertThat(ArrowType.of(DataTypes.createArrayType(DataTypes.CalendarIntervalType))).isEmpty();
  }
}
