package io.sparkcollectives.internal.shard;

import static io.sparkcollectives.api.Reduction.count;
import static io.sparkcollectives.api.Reduction.max;
import static io.sparkcollectives.api.Reduction.mean;
import static io.sparkcollectives.api.Reduction.min;
import static io.sparkcollectives.api.Reduction.product;
import static io.sparkcollectives.api.Reduction.stddev;
import static io.sparkcollectives.api.Reduction.sum;
import static io.sparkcollectives.api.Reduction.variance;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.internal.columnar.Partitions;
import io.sparkcollectives.internal.columnar.RandomRows;
import io.sparkcollectives.testing.TestCluster;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.ml.linalg.DenseVector;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.SparseVector;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The corners of the reductions' rules. {@link ReductionPropertyTest} covers the breadth. */
@Tag("contract")
@Tag("operators")
class ReductionContractTest {
  private static SparkSession session(boolean ansi) {
    SparkSession spark = TestCluster.shared().newSession();
    spark.conf().set("spark.sql.ansi.enabled", ansi);
    return spark;
  }

  private static Dataset<Row> rows(boolean ansi, int[] sizes, String... expressions) {
    return Partitions.numbered(session(ansi), sizes, expressions);
  }

  private static Row reduce(Dataset<Row> rows, int ranks, Reduction... reductions) {
    return Collectives.on(rows).ranks(ranks).allReduce(reductions).collectAsList().get(0);
  }

  @Test
  void emptyRanksChangeNothing() {
    Dataset<Row> rows =
        rows(true, new int[] {5, 0, 0, 3}, "id + 1 x", "array(-1 - id, id * .5d) a");

    Row result = reduce(rows, 4, sum("x"), min("x"), mean("x"), max("a"), min("a"), count());

    assertThat(RandomRows.plain(result))
        .isEqualTo(List.of(36L, 1L, 4.5, List.of(-1.0, 3.5), List.of(-8.0, 0.0), 8L));
  }

  @Test
  void noRowsGiveNulls() {
    Dataset<Row> rows = rows(true, new int[] {0, 0}, "id x", "array(id) a");

    assertThat(reduce(rows, 2, sum("x"), product("x"), stddev("x"), max("a"), count()))
        .isEqualTo(RowFactory.create(null, null, null, null, 0L));
  }

  @Test
  void specialValuesKeepTheirOrderAndSign() {
    double nanWithSign = Double.longBitsToDouble(0xfff8000000000001L);
    double infinity = Double.POSITIVE_INFINITY;
    Dataset<Row> rows =
        Partitions.of(
            session(true),
            StructType.fromDDL("nan double, zero double, far double"),
            List.of(
                List.of(RowFactory.create(nanWithSign, -0.0, -infinity)),
                List.of(RowFactory.create(infinity, -0.0, -infinity))));

    Row result =
        reduce(rows, 2, min("nan"), max("nan"), min("zero"), max("zero"), sum("zero"), max("far"));

    assertThat(RandomRows.plain(result))
        .isEqualTo(List.of(infinity, Double.NaN, -0.0, -0.0, 0.0, -infinity));
  }

  @Test
  void integerSumsOverflowAsTheAnsiSettingSays() {
    int[] sizes = {1, 1};
    String[] columns = {
      "array(0, if(id = 0, 9223372036854775807, 1)) over",
      "if(id = 0, 9223372036854775806, 1) edge",
      "if(id = 0, 120y, 100y) small"
    };

    assertThat(RandomRows.plain(reduce(rows(false, sizes, columns), 2, sum("over"))))
        .isEqualTo(List.of(List.of(0L, Long.MIN_VALUE)));
    assertThat(reduce(rows(true, sizes, columns), 2, sum("edge"), sum("small")))
        .isEqualTo(RowFactory.create(Long.MAX_VALUE, 220L));
    assertThatThrownBy(() -> reduce(rows(true, sizes, columns), 2, sum("over")))
        .hasStackTraceContaining("ArithmeticException: sum(over) overflows bigint at element 1")
        .hasStackTraceContaining("spark.sql.ansi.enabled");
  }

  @Test
  void varianceSurvivesALargeMean() {
    Dataset<Row> rows =
        rows(true, new int[] {70_000, 1, 0, 999}, "1e9d + id % 7 x", "0.1d flat", "1e308d huge");

    Row result = reduce(rows, 4, variance("x"), variance("flat"), stddev("huge"));

    double nearZero = rows.selectExpr("variance(x - 1e9d)").first().getDouble(0);
    assertThat(result.getDouble(0)).isCloseTo(nearZero, within(1e-6));
    assertThat(result.getDouble(1)).isZero();
    assertThat(result.getDouble(2)).isZero();
  }

  /** The odd row meets the others in its rank, across ranks, and as partial totals. */
  @ParameterizedTest
  @CsvSource({"4, 0, 2", "3, 1, 2", "3, 1, 1"})
  void unequalLengthsAreNamed(int first, int second, int ranks) {
    Dataset<Row> rows =
        rows(true, new int[] {first, second}, "array_repeat(1, if(id < 3, 5, 2)) a");

    assertThatThrownBy(() -> reduce(rows, ranks, sum("a")))
        .hasStackTraceContaining("'a' differ in length: some have 2 elements and some have 5");
  }

  @Test
  void aMillionElementsEqualSparkSqlOnEach() {
    String four =
        "array(id * 1.5d, -1 / (id + 1d), if(id in (2, 9), null, id - 20d), if(id = 5, 1d, null))";
    Dataset<Row> rows =
        rows(true, new int[] {9, 2}, four + " a", "flatten(array_repeat(" + four + ", 250000)) x");
    String summary = "struct(slice(#, 1, 4), # = flatten(array_repeat(slice(#, 1, 4), 250000)))";

    Row result =
        Collectives.on(rows)
            .ranks(2)
            .allReduce(sum("x").as("s"), min("x").as("m"), variance("x").as("v"))
            .selectExpr(
                Stream.of("s", "m", "v")
                    .map(name -> summary.replace("#", name))
                    .toArray(String[]::new))
            .first();

    List<Row> expected =
        rows.selectExpr("posexplode(a)")
            .groupBy("pos")
            .agg(functions.sum("col"), functions.min("col"), functions.variance("col"))
            .collectAsList();
    for (int column = 0; column < 3; column++) {
      assertThat(result.getStruct(column).getBoolean(1)).as("the pattern repeats").isTrue();
      for (Row element : expected) {
        ReductionPropertyTest.assertSame(
            "column " + column + " of " + element,
            result.getStruct(column).getList(0).get(element.getInt(0)),
            element.get(column + 1));
      }
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"int", "bigint", "double"})
  void eachElementOfALongRowKeepsItsPlace(String type) {
    Dataset<Row> rows =
        rows(true, new int[] {3, 1}, "transform(sequence(0, 40000), i -> " + type + "(i + id)) x");

    Row wrong =
        Collectives.on(rows)
            .ranks(2)
            .allReduce(sum("x").as("s"), max("x").as("m"), variance("x").as("v"))
            .selectExpr(
                "size(s)",
                "size(filter(s, (x, i) -> not x <=> 4 * i + 6))",
                "size(filter(m, (x, i) -> not x <=> i + 3))",
                "size(filter(v, x -> x is null or abs(x - 5 / 3) > 1e-9))")
            .first();

    assertThat(wrong).isEqualTo(RowFactory.create(40_001, 0, 0, 0));
    // A sum by itself takes a shorter way.
    assertThat(
            reduce(rows, 2, sum("x")).<Number>getList(0).stream()
                .mapToLong(Number::longValue)
                .toArray())
        .isEqualTo(LongStream.rangeClosed(0, 40_000).map(i -> 4 * i + 6).toArray());
  }

  @Test
  void vectorAssemblersOutputIsReducedThoughSomeRowsAreSparse() {
    String[] names = {"a", "b", "c", "d", "e"};
    Dataset<Row> columns =
        session(true)
            .range(0, 40, 1, 3)
            .selectExpr("id a", "id % 2 b", "id % 2 * 3 c", "id % 2 * id d", "id % 4 e");
    Dataset<Row> assembled =
        new VectorAssembler().setInputCols(names).setOutputCol("x").transform(columns);

    Vector sums = Collectives.on(assembled).ranks(2).allReduce(Reduction.sum("x")).first().getAs(0);

    assertThat(assembled.collectAsList().stream().map(row -> row.<Object>getAs("x")))
        .hasAtLeastOneElementOfType(SparseVector.class)
        .hasAtLeastOneElementOfType(DenseVector.class);
    Row expected = columns.groupBy().sum(names).first();
    assertThat(sums.toArray())
        .containsExactly(
            IntStream.range(0, names.length)
                .mapToDouble(i -> (double) expected.getLong(i))
                .toArray());
  }

  /** As dense rows these would be 80 GB. */
  @Test
  void sparseVectorsCostOnlyWhatTheyStore() {
    int size = 200_000;
    Dataset<Row> rows =
        session(true)
            .createDataFrame(
                rows(true, new int[] {25_000, 25_000}, "int(id)")
                    .javaRDD()
                    .map(id -> RowFactory.create(oneAt(size, id.getInt(0)))),
                new StructType().add("v", SQLDataTypes.VectorType()));

    Vector sum = reduce(rows, 2, sum("v")).getAs(0);

    assertThat(sum.toArray())
        .isEqualTo(IntStream.range(0, size).mapToDouble(i -> i < 50_000 ? 1 : 0).toArray());
  }

  @Test
  void anAbsentEntryKeepsAProductFromOverflowing() {
    List<Row> vectors = new ArrayList<>();
    for (int i = 0; i < 1000; i++) {
      vectors.add(RowFactory.create(Vectors.sparse(1, new int[0], new double[0])));
      vectors.add(RowFactory.create(Vectors.sparse(1, new int[] {0}, new double[] {10})));
    }
    StructType schema = new StructType().add("v", SQLDataTypes.VectorType());
    Dataset<Row> rows = session(true).createDataFrame(vectors, schema).coalesce(1);

    Vector product = reduce(rows, 1, Reduction.product("v")).getAs(0);

    assertThat(product.toArray()).containsExactly(0);
  }

  private static Vector oneAt(int size, int index) {
    return Vectors.sparse(size, new int[] {index}, new double[] {1});
  }

  @Test
  void theOlderVectorsKeepTheirType() {
    Dataset<Row> rows =
        Partitions.of(
            session(true),
            new StructType().add("v", new org.apache.spark.mllib.linalg.VectorUDT()),
            List.of(List.of(older(1, 0)), List.of(older(2, 5))));

    assertThat(reduce(rows, 2, sum("v"))).isEqualTo(older(3, 5));
  }

  private static Row older(double... values) {
    return RowFactory.create(org.apache.spark.mllib.linalg.Vectors.dense(values).toSparse());
  }
}
