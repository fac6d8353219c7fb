package io.sparkcollectives.cudf;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.HostColumnVector;
import ai.rapids.cudf.Scalar;
import ai.rapids.cudf.Table;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.internal.columnar.Partitions;
import io.sparkcollectives.internal.cudf.CudfRuntime;
import io.sparkcollectives.internal.cudf.CudfTables;
import io.sparkcollectives.internal.cudf.ResourceScope;
import io.sparkcollectives.internal.shard.RankChecks;
import io.sparkcollectives.testing.TestCluster;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("gpu")
@Tag("operators")
class CudfTest {
  private static Dataset<Row> rows(int[] sizes, String... expressions) {
    return Partitions.numbered(TestCluster.shared(), sizes, expressions);
  }

  /** Returns a column's values, as cuDF's own host columns read them. */
  private static List<Object> values(ColumnView column) {
    try (HostColumnVector host = column.copyToHost()) {
      return LongStream.range(0, host.getRowCount()).mapToObj(i -> value(host, i)).toList();
    }
  }

  private static Object value(HostColumnVector host, long row) {
    if (host.isNull(row)) {
      return null;
    }
    return switch (host.getType().getTypeId()) {
      case INT16 -> host.getShort(row);
      case INT32, TIMESTAMP_DAYS -> host.getInt(row);
      case INT64 -> host.getLong(row);
      case FLOAT64 -> host.getDouble(row);
      case STRING -> host.getJavaString(row);
      case LIST -> host.getList(row);
      default -> host.getBigDecimal(row);
    };
  }

  @Test
  void aTableSharesDenseColumnsAndCopiesTheRest() {
    Dataset<Row> rows =
        rows(
            new int[] {2, 0},
            "id",
            "array(double(id), 0.5d) a",
            "smallint(id) s",
            "if(id = 0, null, 'héllo') t",
            "cast(id - 1.25 as decimal(30,2)) d",
            "date_from_unix_date(int(id) + 7) day",
            "sequence(0, int(id)) ragged");

    RankChecks.onEachRank(
        rows,
        2,
        (comm, shard) -> {
          try (Table table = Cudf.table(shard)) {
            assertThat(CudfTables.describe(table))
                .isEqualTo(
                    "INT64, LIST<FLOAT64>, INT16, STRING, DECIMAL128 scale:-2, TIMESTAMP_DAYS,"
                        + " LIST<INT32>");
            assertThat(table.getRowCount()).isEqualTo(shard.rowCount());
            if (comm.rank() == 0) {
              assertThat(CudfTables.columns(table).map(column -> values(column).toString()))
                  .containsExactly(
                      "[0, 1]",
                      "[[0.0, 0.5], [1.0, 0.5]]",
                      "[0, 1]",
                      "[null, héllo]",
                      "[-1.25, -0.25]",
                      "[7, 8]",
                      "[[0], [0, 1]]");
              assertThat(table.getColumn(0).getData().getAddress())
                  .isEqualTo(shard.column("id").address());
              try (ColumnView elements = table.getColumn(1).getChildColumnView(0)) {
                assertThat(elements.getData().getAddress()).isEqualTo(shard.column("a").address());
              }
            }
          }
          assertThat(shard.column("id").toLongArray()).hasSize((int) shard.rowCount());
        });
  }

  @Test
  void denseAndSparseVectorsAreTheSameLists() {
    Vector vector = Vectors.dense(new double[] {0, 2.5});
    Dataset<Row> rows =
        Partitions.of(
            TestCluster.shared(),
            new StructType().add("v", SQLDataTypes.VectorType()),
            List.of(
                List.of(RowFactory.create(vector)), List.of(RowFactory.create(vector.toSparse()))));

    RankChecks.onEachRank(
        rows,
        2,
        (comm, shard) -> {
          try (Table own = Cudf.table(shard);
              Table all = Cudf.allGather(comm, own)) {
            assertThat(values(all.getColumn(0))).hasSize(2).containsOnly(List.of(0.0, 2.5));
          }
        });
  }

  @Test
  void wideSparseVectorsBecomeListsInSeveralRuns() {
    int width = 1_000_000;
    List<Row> vectors = new ArrayList<>();
    for (int i = 0; i < 12; i++) {
      vectors.add(RowFactory.create(Vectors.sparse(width, new int[] {i}, new double[] {i})));
    }
    StructType schema = new StructType().add("v", SQLDataTypes.VectorType());

    RankChecks.onEachRank(
        Partitions.of(TestCluster.shared(), schema, List.of(vectors)),
        1,
        (comm, shard) -> {
          try (Table table = Cudf.table(shard);
              ColumnView elements = table.getColumn(0).getChildColumnView(0);
              Scalar sum = elements.sum();
              Scalar last = elements.getScalarElement(11 * width + 11)) {
            assertThat(elements.getRowCount()).isEqualTo(12L * width);
            assertThat(sum.getDouble()).isEqualTo(11 * 12 / 2.0);
            assertThat(last.getDouble()).isEqualTo(11);
          }
        });
  }

  @Test
  void aViewWithAnOffsetSendsExactlyItsValues() {
    RankChecks.onEachRank(
        rows(new int[] {0, 0, 0}, "id"),
        3,
        (comm, shard) -> {
          CudfRuntime.enter(comm.device());
          try (ResourceScope scope = new ResourceScope()) {
            ColumnVector whole =
                scope.own(ColumnVector.fromBoxedInts(null, 900, comm.rank(), 10, 900));
            ColumnView[] views = whole.splitAsViews(2, 4, 4);
            Stream.of(views).forEach(scope::own);

            assertThat(values(scope.own(Cudf.allReduce(comm, views[1], ReduceOp.SUM))))
                .containsExactly(3, 30);
            assertThat(scope.own(Cudf.allReduce(comm, views[2], ReduceOp.MAX)).getRowCount())
                .isZero();
            assertThat(values(whole)).containsExactly(null, 900, comm.rank(), 10, 900);

            assertThatThrownBy(() -> Cudf.allReduce(comm, views[0], ReduceOp.SUM))
                .hasMessageContaining("the column has 1. Call replaceNulls");
            ColumnVector text = scope.own(ColumnVector.fromStrings("a"));
            assertThatThrownBy(() -> Cudf.allReduce(comm, text, ReduceOp.SUM))
                .hasMessageContaining("the column is STRING");
          }
        });
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 4})
  void tablesGatherInRankOrderAndOwnTheirMemory(int ranks) {
    int[] sizes = Arrays.copyOf(new int[] {40, 0, 1, 70}, ranks);
    int total = IntStream.of(sizes).sum();

    RankChecks.onEachRank(
        rows(sizes, "id", "nullif(string(id), '3') s", "map(id, struct(array(string(id)))) m"),
        ranks,
        (comm, shard) -> {
          try (Table own = Cudf.table(shard);
              Table all = Cudf.allGather(comm, own)) {
            // This reuses the pooled memory in which the tables arrived.
            comm.allGather(shard).close();
            assertThat(values(all.getColumn(0)))
                .isEqualTo(LongStream.range(0, total).boxed().toList());
            assertThat(values(all.getColumn(1)))
                .isEqualTo(
                    IntStream.range(0, total).mapToObj(i -> i == 3 ? null : "" + i).toList());
            assertThat(CudfTables.describe(all))
                .endsWith("LIST<STRUCT<INT64, STRUCT<LIST<STRING>>>>");
          }
        });
  }

  @Test
  void tablesOfDifferentTypesDoNotGather() {
    assertThatThrownBy(
            () ->
                RankChecks.onEachRank(
                    rows(new int[] {0, 0}, "id"),
                    2,
                    (comm, shard) -> {
                      try (ColumnVector column =
                              comm.rank() == 0
                                  ? ColumnVector.fromInts(1)
                                  : ColumnVector.fromFloats(1);
                          Table own = new Table(column)) {
                        Cudf.allGather(comm, own).close();
                      }
                    }))
        .hasStackTraceContaining("allGather schemas differ")
        .hasStackTraceContaining("a cuDF table of INT32")
        .hasStackTraceContaining("a cuDF table of FLOAT32");
  }
}
