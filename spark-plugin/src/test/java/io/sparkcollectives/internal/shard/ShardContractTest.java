package io.sparkcollectives.internal.shard;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.api.SparseColumn;
import io.sparkcollectives.api.Work;
import io.sparkcollectives.internal.columnar.Partitions;
import io.sparkcollectives.testing.TestCluster;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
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

@Tag("contract")
@Tag("operators")
class ShardContractTest {
  private static Dataset<Row> rows(int[] sizes, String... expressions) {
    return Partitions.numbered(TestCluster.shared(), sizes, expressions);
  }

  private static long[] ids(Shard shard) {
    LongStream.Builder ids = LongStream.builder();
    shard.rows().forEachRemaining(row -> ids.add(row.<Long>getAs("id")));
    return ids.build().toArray();
  }

  @Test
  void columnsOfEveryNumericTypeAreRowMajor() {
    List<String> types = List.of("tinyint", "smallint", "int", "bigint", "float", "double");
    String[] columns =
        types.stream()
            .flatMap(
                type ->
                    Stream.of(
                        "cast(-id as %1$s) one_%1$s".formatted(type),
                        "cast(array(id, 7, -id) as array<%1$s>) many_%1$s".formatted(type)))
            .toArray(String[]::new);

    RankChecks.onEachRank(
        rows(new int[] {3, 0}, columns),
        2,
        (comm, shard) -> {
          assertThat(shard.rowCount()).isEqualTo(comm.rank() == 0 ? 3 : 0);
          for (String type : types) {
            assertThat(shard.width("ONE_" + type)).isEqualTo(1);
            assertThat(shard.width("many_" + type)).isEqualTo(3);
            assertThat(numbers(shard.column("one_" + type)))
                .isEqualTo(comm.rank() == 0 ? List.of(0, -1, -2) : List.of());
            assertThat(numbers(shard.column("many_" + type)))
                .isEqualTo(comm.rank() == 0 ? List.of(0, 7, 0, 1, 7, -1, 2, 7, -2) : List.of());
          }
          assertThat(types.stream().map(type -> shard.column("many_" + type).type().name()))
              .containsExactly("INT8", "INT32", "INT32", "INT64", "FLOAT32", "FLOAT64");
        });
  }

  private static List<Integer> numbers(Buffer buffer) {
    IntFunction<Number> get =
        switch (buffer.type()) {
          case INT8 -> i -> buffer.toByteArray()[i];
          case INT32 -> i -> buffer.toIntArray()[i];
          case INT64 -> i -> buffer.toLongArray()[i];
          case FLOAT32 -> i -> buffer.toFloatArray()[i];
          default -> i -> buffer.toDoubleArray()[i];
        };
    return IntStream.range(0, (int) buffer.count()).mapToObj(get).map(Number::intValue).toList();
  }

  @Test
  void aColumnIsBorrowedAndReadOnly() {
    RankChecks.onEachRank(
        rows(new int[] {2}, "id"),
        1,
        (comm, shard) -> {
          Buffer column = shard.column("id");
          long address = column.address();
          assertThatThrownBy(() -> comm.allReduce(column, ReduceOp.SUM))
              .hasMessageContaining("read-only");
          column.close();
          Buffer again = shard.column("id");
          assertThat(again.address()).isEqualTo(address);

          shard.close();
          assertThatThrownBy(again::toLongArray).hasMessageContaining("closed");
          assertThatThrownBy(shard::rows).hasMessageContaining("This shard is closed");
        });
  }

  @Test
  void aColumnThatCannotBeABufferSaysWhatToDo() {
    Dataset<Row> rows =
        rows(
            new int[] {1, 1},
            "string(id) text",
            "nullif(id, id) gone",
            "array(1, null) holes",
            "decimal(id) money",
            "sequence(0, id + 2) ragged");

    RankChecks.onEachRank(
        rows,
        2,
        (comm, shard) -> {
          Map.of(
                  "text", "is string. Cast or encode it",
                  "gone", "holds nulls. Drop or fill them",
                  "holes", "holds nulls. Drop or fill them",
                  "money", "holds decimals. Cast it to double",
                  "ragged", "some have 3 elements and some have 4. Filter or pad",
                  "absent", "Its columns are [text, gone, holes, money, ragged]")
              .forEach(
                  (name, advice) ->
                      assertThatThrownBy(() -> shard.column(name))
                          .isInstanceOf(IllegalArgumentException.class)
                          .hasMessageContainingAll("'" + name + "'", advice));
          assertThat(shard.width("holes")).isEqualTo(2);
          assertThatThrownBy(() -> shard.width("ragged")).hasMessageContaining("differ in length");
        });
  }

  @Test
  void vectorsOfEitherFormAreBuffersOrSparseColumns() {
    Vector vector = Vectors.dense(new double[] {0, 2.5});
    StructType schema =
        new StructType()
            .add("dense", SQLDataTypes.VectorType())
            .add("sparse", SQLDataTypes.VectorType());
    Row row = RowFactory.create(vector, vector.toSparse());

    RankChecks.onEachRank(
        Partitions.of(TestCluster.shared(), schema, List.of(List.of(row, row))),
        1,
        (comm, shard) -> {
          assertThat(shard.column("dense").toDoubleArray()).containsExactly(0, 2.5, 0, 2.5);
          assertThat(shard.width("sparse")).isEqualTo(2);
          assertThat(shard.rows().next()).isEqualTo(row);
          assertThat(shard.column("sparse").toDoubleArray()).containsExactly(0, 2.5, 0, 2.5);
          for (String name : schema.fieldNames()) {
            SparseColumn csr = shard.sparseColumn(name);
            assertThat(csr.offsets().toLongArray()).containsExactly(0, 1, 2);
            assertThat(csr.indices().toIntArray()).containsExactly(1, 1);
            assertThat(csr.values().toDoubleArray()).containsExactly(2.5, 2.5);
            assertThat(csr.width()).isEqualTo(2);
          }
        });
  }

  @Test
  void aSparseColumnOfSeveralPiecesAndAnEmptyOne() {
    double[] values = IntStream.rangeClosed(1, 200_000).asDoubleStream().toArray();
    List<Row> rows = Collections.nCopies(3, RowFactory.create(Vectors.dense(values)));
    StructType schema = new StructType().add("x", SQLDataTypes.VectorType());

    RankChecks.onEachRank(
        Partitions.of(TestCluster.shared(), schema, List.of(rows, List.of())),
        2,
        (comm, shard) -> {
          SparseColumn csr = shard.sparseColumn("x");
          assertThat(csr.width()).isEqualTo(200_000);
          assertThat(csr.offsets().toLongArray())
              .isEqualTo(
                  LongStream.rangeClosed(0, shard.rowCount()).map(i -> i * 200_000).toArray());
          assertThat(csr.values().toDoubleArray()).isEqualTo(shard.column("x").toDoubleArray());
          assertThat(csr.indices().toIntArray())
              .isEqualTo(
                  LongStream.range(0, csr.values().count())
                      .mapToInt(i -> (int) (i % 200_000))
                      .toArray());
        });
  }

  /** The column is larger than the window through which it reaches a GPU. */
  @Test
  void batchesHoldEveryRowOnceAndKeepToTheirSize() {
    RankChecks.onEachRank(
        rows(
            new int[] {3000, 0},
            "id",
            "array_repeat(smallint(id), 999) a",
            "sequence(id * 500, id * 500 + 499) b"),
        2,
        (comm, shard) -> {
          assertThat(shard.column("b").toLongArray())
              .isEqualTo(LongStream.range(0, shard.rowCount() * 500).toArray());

          List<Shard> seen = new ArrayList<>();
          LongStream.Builder ids = LongStream.builder();
          for (Shard batch : shard.batches(1 << 20)) {
            long bytes = 4 * batch.column("a").count() + 8 * batch.column("b").count();
            assertThat(bytes).isBetween(1L, 1L << 20);
            assertThat(batch.width("a")).isEqualTo(999);
            Arrays.stream(batch.column("id").toLongArray()).forEach(ids);
            seen.add(batch);
          }
          assertThat(ids.build().toArray()).isEqualTo(ids(shard));
          assertThat(seen).hasSize(comm.rank() == 0 ? 24 : 0);
          if (comm.rank() == 0) {
            assertThatThrownBy(seen.get(0)::rows).hasMessageContaining("the next is taken");
            assertThat(shard.batches(1).iterator().next().rowCount()).isEqualTo(1);
          }
          assertThatThrownBy(() -> shard.batches(0)).hasMessageContaining("must be positive");
        });
  }

  @Test
  void shardsGatherOnAnyCommunicatorAndAsynchronously() {
    RankChecks.onEachRank(
        rows(new int[] {2, 0, 3, 0}, "id", "array(id, -id) pair"),
        4,
        (comm, shard) -> {
          Work<Shard> pending = comm.async().allGather(shard);
          comm.barrier();
          Shard all = pending.await();
          assertThat(pending.await()).isSameAs(all);
          assertThat(all.column("pair").toLongArray())
              .containsExactly(0, 0, 1, -1, 2, -2, 3, -3, 4, -4);

          try (Shard half = comm.split(comm.rank() % 2, -comm.rank()).allGather(shard)) {
            assertThat(ids(half))
                .isEqualTo(comm.rank() % 2 == 0 ? new long[] {2, 3, 4, 0, 1} : new long[0]);
            assertThat(half.width("pair")).isEqualTo(2);
          }

          shard.close();
          assertThat(comm.allGather(all).rowCount()).isEqualTo(20);
        });
  }

  @Test
  void shardsOfDifferentSchemasDoNotGather() {
    int[] sizes = {1, 1};
    Dataset<Row> mixed =
        Collectives.on(rows(sizes, "id"))
            .ranks(2)
            .mapRanks(
                rows(sizes, "double(id) id"),
                StructType.fromDDL("id bigint"),
                (comm, first, second) -> comm.allGather(comm.rank() == 0 ? first : second).rows());

    assertThatThrownBy(mixed::collectAsList)
        .hasStackTraceContaining("CollectiveMismatchException: allGather schemas differ")
        .hasStackTraceContaining("struct<id:bigint>")
        .hasStackTraceContaining("struct<id:double>");
  }
}
