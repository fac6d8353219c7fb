package io.sparkcollectives.internal.sql;

import static org.apache.spark.sql.functions.col;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.internal.columnar.CachedInputBatch;
import io.sparkcollectives.internal.columnar.DenseBatch;
import io.sparkcollectives.internal.columnar.Partitions;
import io.sparkcollectives.internal.columnar.RetainedBatch;
import io.sparkcollectives.internal.shard.RankShard;
import io.sparkcollectives.testing.FaultInjection;
import io.sparkcollectives.testing.TestCluster;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.commons.lang3.SerializationUtils;
import org.apache.spark.ml.functions;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Shards that are read straight from the cache or a columnar scan hold what Spark's rows do. */
@Tag("contract")
@Tag("slow")
class ScansTest {
  private static final int ROWS = 1000;
  private static final List<String> KINDS =
      List.of("tinyint", "smallint", "int", "bigint", "float", "double");

  @TempDir Path folder;
  private SparkSession spark;

  /** What a rank saw. */
  private record ShardContents(
      int held, List<Row> rows, List<Row> gathered, Map<String, List<Double>> columns)
      implements Serializable {}

  @BeforeEach
  void smallBatches() {
    spark = TestCluster.shared().newSession();
    spark.conf().set("spark.sql.inMemoryColumnarStorage.batchSize", 300);
    spark.conf().set("spark.sql.parquet.columnarReaderBatchSize", 300);
    spark.conf().set("spark.sql.orc.columnarReaderBatchSize", 300);
  }

  @AfterEach
  void uncache() {
    spark.catalog().clearCache();
  }

  private Dataset<Row> numbers(String... columns) {
    return spark.range(0, ROWS, 1, 1).selectExpr(columns);
  }

  /** Values that repeat, run and rise, since each has an encoding of its own. */
  private Dataset<Row> scalars() {
    return numbers(
            KINDS.stream()
                .flatMap(
                    kind ->
                        Stream.of("id % 3 - 1", "id div 400", "hash(id) % 128", "id % 100")
                            .map(value -> "cast(%s AS %s)".formatted(value, kind)))
                .toArray(String[]::new))
        .toDF(IntStream.range(0, 4 * KINDS.size()).mapToObj(i -> "c" + i).toArray(String[]::new));
  }

  private Dataset<Row> arrays() {
    Stream<String> arrays =
        KINDS.stream()
            .map(
                kind ->
                    "cast(array(id %% 100, -1, id %% 7) AS array<%s>) a%s".formatted(kind, kind));
    return numbers(Stream.concat(Stream.of("id"), arrays).toArray(String[]::new))
        .withColumn("vector", functions.array_to_vector(col("adouble")));
  }

  private Dataset<Row> from(String source, Dataset<Row> rows) {
    if (source.equals("cache")) {
      return rows.cache();
    }
    spark.conf().set("spark.sql.columnVector.offheap.enabled", source.equals("offheap"));
    String format = source.equals("orc") ? "orc" : "parquet";
    String path = folder.resolve(UUID.randomUUID().toString()).toString();
    rows.write()
        .format(format)
        .option("parquet.enable.dictionary", source.equals("dictionary"))
        .save(path);
    return spark.read().format(format).load(path);
  }

  private static ShardContents see(Dataset<Row> input, List<String> names) {
    byte[] seen =
        Collectives.on(input)
            .ranks(1)
            .mapRanks(
                StructType.fromDDL("seen binary"),
                (comm, shard) -> {
                  Map<String, List<Double>> columns = new HashMap<>();
                  names.forEach(name -> columns.put(name, valuesOf(shard.column(name))));
                  int held = 0;
                  for (var each = ((RankShard) shard).store().batches(); each.hasNext(); ) {
                    RetainedBatch batch = each.next();
                    held +=
                        batch instanceof CachedInputBatch || batch instanceof DenseBatch ? 1 : 0;
                  }
                  Object bytes =
                      SerializationUtils.serialize(
                          new ShardContents(
                              held, rowsOf(shard), rowsOf(comm.allGather(shard)), columns));
                  return List.of(RowFactory.create(bytes)).iterator();
                })
            .first()
            .getAs(0);
    return SerializationUtils.deserialize(seen);
  }

  private static List<Row> rowsOf(Shard shard) {
    List<Row> rows = new ArrayList<>();
    shard.rows().forEachRemaining(rows::add);
    return rows;
  }

  private static List<Double> valuesOf(Buffer buffer) {
    Object array =
        switch (buffer.type()) {
          case INT8 -> buffer.toByteArray();
          case INT32 -> buffer.toIntArray();
          case INT64 -> buffer.toLongArray();
          case FLOAT32 -> buffer.toFloatArray();
          default -> buffer.toDoubleArray();
        };
    return IntStream.range(0, (int) buffer.count())
        .mapToObj(i -> java.lang.reflect.Array.getDouble(array, i))
        .toList();
  }

  private static Stream<Double> numbersIn(Row row, String name) {
    Object value = row.getAs(name);
    if (value instanceof Vector vector) {
      return Arrays.stream(vector.toArray()).boxed();
    }
    List<Number> all =
        value instanceof Number one ? List.of(one) : row.getList(row.fieldIndex(name));
    return all.stream().map(Number::doubleValue);
  }

  /** Compares with Spark's own reading, and returns how many batches were held as columns. */
  private static int check(Dataset<Row> input, String... dense) {
    List<Row> expected = input.collectAsList();
    ShardContents seen = see(input, List.of(dense));
    assertThat(seen.rows).isEqualTo(expected);
    assertThat(seen.gathered).isEqualTo(expected);
    for (String name : dense) {
      assertThat(seen.columns.get(name))
          .as(name)
          .isEqualTo(expected.stream().flatMap(row -> numbersIn(row, name)).toList());
    }
    return seen.held;
  }

  @ParameterizedTest
  @ValueSource(strings = {"cache", "parquet", "dictionary", "offheap", "orc"})
  void everyKindOfNumber(String source) {
    Dataset<Row> scalars = from(source, scalars());
    assertThat(check(scalars, scalars.columns())).isEqualTo(4);
    // ORC forgets that a column holds vectors, and does not say where an array's elements lie.
    boolean orc = source.equals("orc");
    Dataset<Row> arrays = from(source, orc ? arrays().drop("vector") : arrays());
    assertThat(check(arrays, arrays.columns())).isEqualTo(orc ? 0 : 4);
  }

  @ParameterizedTest
  @ValueSource(strings = {"cache", "parquet"})
  void columnsMayBePickedAndRenamedButNotComputed(String source) {
    Dataset<Row> input = from(source, numbers("id", "'text' t", "array(id, -id) a", "id * 2 b"));
    assertThat(check(input.selectExpr("b id", "a", "id b", "b c"), "id", "a", "b", "c"))
        .isEqualTo(4);
    assertThat(check(input.selectExpr("b + 1 b"), "b")).isZero();
    assertThat(check(input.select("b").where("b > 10"), "b")).isZero();
    assertThat(check(input, "a")).isZero();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "if(id = 700, null, id) | nulls",
        "if(id = 700, null, array(id)) | nulls",
        "array(id, if(id = 700, null, id)) | nulls",
        "if(id = 700, array(id), array(id, id)) | differ in length",
        "if(id < 600, array(id), array(id, id)) | differ in length"
      })
  void whatIsNotDenseKeepsItsPlaceAndIsRefusedAsAColumn(String value, String error) {
    for (String source : List.of("cache", "parquet")) {
      Dataset<Row> input = from(source, numbers("id", value + " x"));
      assertThat(check(input, "id")).isGreaterThanOrEqualTo(2);
      assertThatThrownBy(() -> see(input, List.of("x"))).hasMessageContaining(error);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"cache", "parquet"})
  void aSparseVectorStaysSparse(String source) {
    List<Row> rows =
        List.of(
            RowFactory.create(Vectors.dense(1, 2)),
            RowFactory.create(Vectors.sparse(5, new int[] {0, 3}, new double[] {3, 4})));
    StructType schema = new StructType().add("x", SQLDataTypes.VectorType());
    Dataset<Row> input = from(source, Partitions.of(spark, schema, List.of(rows)));
    check(input);
    assertThatThrownBy(() -> see(input, List.of("x"))).hasMessageContaining("differ in length");
  }

  @Test
  void rowsOfRetainedBatchesOutliveARecovery() {
    Dataset<Row> result =
        Collectives.on(numbers("id").cache())
            .ranks(1)
            .mapRanks(
                "rows int, recoveries int",
                (comm, shard) -> {
                  int rows =
                      comm.withRecovery(
                          () -> {
                            if (comm.recoveries() == 0) {
                              FaultInjection.failNextCall(comm);
                              assertThatThrownBy(() -> comm.allReduce(new int[1], ReduceOp.SUM))
                                  .isInstanceOf(TransportException.class);
                            }
                            return rowsOf(shard).size();
                          });
                  return List.of(RowFactory.create(rows, comm.recoveries())).iterator();
                });
    assertThat(result.first()).isEqualTo(RowFactory.create(ROWS, 1));
  }

  @Test
  void columnsThatAreNotInTheFile() {
    numbers("id").write().parquet(folder.resolve("part=7").toString());
    Dataset<Row> input =
        spark.read().schema("id bigint, absent double, part int").parquet(folder.toString());
    assertThat(check(input.drop("absent"), "id", "part")).isEqualTo(4);
    assertThat(check(input, "id", "part")).isZero();
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 5})
  void allReduceReadsTheCacheAsSparkSqlDoes(int partitions) {
    Dataset<Row> input =
        spark
            .range(0, ROWS, 1, partitions)
            .selectExpr(
                "id",
                "if(id % 9 = 0, null, array(id / 4, if(id % 5 = 0, null, id))) a",
                "float(id) f")
            .cache();
    assertThat(
            Collectives.on(input)
                .ranks(2)
                .allReduce(Reduction.max("f"), Reduction.sum("a"), Reduction.count())
                .first())
        .isEqualTo(input.selectExpr("max(f)", "array(sum(a[0]), sum(a[1]))", "count(1)").first());
  }
}
