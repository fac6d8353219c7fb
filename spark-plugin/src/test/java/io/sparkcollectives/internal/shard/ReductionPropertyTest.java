package io.sparkcollectives.internal.shard;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.internal.columnar.Partitions;
import io.sparkcollectives.internal.columnar.RandomRows;
import io.sparkcollectives.testing.TestCluster;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Every reduction of random columns, read as rows and as columns, against Spark SQL's aggregate of
 * each element.
 */
@Tag("contract")
@Tag("operators")
class ReductionPropertyTest {
  private static final List<String> TYPES =
      List.of(
          "tinyint",
          "smallint",
          "int",
          "bigint",
          "float",
          "double",
          "decimal(18,4)",
          "decimal(12,0)",
          "vector");
  private static final double[] SPECIAL = {
    Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, -0.0, 0.0
  };
  private static final Map<Reduction.Kind, Function<String, Reduction>> REDUCTIONS =
      new EnumMap<>(
          Map.of(
              Reduction.Kind.SUM, Reduction::sum,
              Reduction.Kind.PRODUCT, Reduction::product,
              Reduction.Kind.MIN, Reduction::min,
              Reduction.Kind.MAX, Reduction::max,
              Reduction.Kind.MEAN, Reduction::mean,
              Reduction.Kind.VARIANCE, Reduction::variance,
              Reduction.Kind.STDDEV, Reduction::stddev));

  /** A scalar has the width -1. */
  private record RandomInput(
      String name, DataType element, int width, double nulls, double specials) {
    boolean isVector() {
      return element.equals(SQLDataTypes.VectorType());
    }

    DataType type() {
      return width < 0 || isVector() ? element : DataTypes.createArrayType(element);
    }
  }

  /** Spark SQL's aggregates of each element of a column. */
  private record ExpectedColumn(boolean allNull, List<Row> elements) {}

  @TempDir Path folder;
  private Random random;
  private RandomRows values;
  private boolean ansi;

  static IntStream seeds() {
    return IntStream.range(0, Integer.getInteger("test.seeds", 8));
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void equalsSparkSql(int seed) {
    random = new Random(seed * 7919L + 1);
    values = new RandomRows(seed);
    ansi = seed % 3 != 0;
    int ranks = 1 + seed % 4;
    int partitions = seed / 4 % 2 == seed % 2 ? ranks : ranks + 1 + random.nextInt(3);
    List<RandomInput> inputs = IntStream.range(0, 2 * TYPES.size()).mapToObj(this::input).toList();
    List<List<Row>> rows = new ArrayList<>();
    for (int i = 0; i < partitions; i++) {
      int size = i == seed % partitions ? 2 + random.nextInt(60) : random.nextInt(3);
      rows.add(Stream.generate(() -> row(inputs)).limit(size).toList());
    }
    StructType schema = new StructType();
    for (RandomInput input : inputs) {
      schema = schema.add(input.name, input.type());
    }
    SparkSession spark = TestCluster.shared().newSession();
    spark.conf().set("spark.sql.ansi.enabled", ansi);
    Dataset<Row> table = Partitions.of(spark, schema, rows);
    List<Row> all = rows.stream().flatMap(List::stream).toList();
    Iterator<Row> aggregates = sparkSql(spark, inputs, all);
    Map<RandomInput, ExpectedColumn> expected = new LinkedHashMap<>();
    for (RandomInput input : inputs) {
      int ordinal = inputs.indexOf(input);
      expected.put(
          input,
          new ExpectedColumn(
              all.stream().allMatch(row -> row.isNullAt(ordinal)),
              Stream.generate(aggregates::next).limit(Math.abs(input.width)).toList()));
    }

    checkAll(table, ranks, "rows", expected);

    // One decimal would have Spark make rows of all columns.
    expected.keySet().removeIf(input -> input.element instanceof DecimalType);
    if (seed % 4 == 0) {
      table.write().mode("overwrite").parquet(folder.toString());
      checkAll(spark.read().parquet(folder.toString()), ranks, "columns", expected);
    } else if (seed % 4 == 2) {
      spark.conf().set("spark.sql.inMemoryColumnarStorage.batchSize", 7);
      checkAll(table.cache(), ranks, "columns", expected);
      table.unpersist();
    }
  }

  private static void checkAll(
      Dataset<Row> table, int ranks, String form, Map<RandomInput, ExpectedColumn> expected) {
    Reduction[] reductions =
        expected.keySet().stream()
            .flatMap(in -> kinds(in).map(k -> REDUCTIONS.get(k).apply(in.name)))
            .toArray(Reduction[]::new);
    Dataset<Row> reduced = Collectives.on(table).ranks(ranks).allReduce(reductions);
    Row result = reduced.collectAsList().get(0);

    // The Accelerator chooses the scan.
    if (!TestCluster.ACCELERATED) {
      assertThat(reduced.queryExecution().executedPlan().toString())
          .contains("reads=[" + form + "]");
    }
    expected.forEach((input, column) -> check(input, result, column.allNull, column.elements));
  }

  /** Each type comes once as a scalar, and once as an array. */
  private RandomInput input(int index) {
    String type = TYPES.get(index / 2);
    boolean vector = type.equals("vector");
    return new RandomInput(
        "c" + index,
        vector ? SQLDataTypes.VectorType() : DataType.fromDDL(type),
        index % 2 == 0 && !vector ? -1 : random.nextInt(4),
        new double[] {0, 0, 0.2, 0.8}[random.nextInt(4)],
        new double[] {0, 0.03, 0.5}[random.nextInt(3)]);
  }

  private static Stream<Reduction.Kind> kinds(RandomInput input) {
    return input.element instanceof DecimalType
        ? Stream.of(Reduction.Kind.SUM, Reduction.Kind.MIN, Reduction.Kind.MAX, Reduction.Kind.MEAN)
        : REDUCTIONS.keySet().stream();
  }

  private Row row(List<RandomInput> inputs) {
    return RowFactory.create(inputs.stream().map(this::cell).toArray());
  }

  private Object cell(RandomInput input) {
    if (input.width < 0) {
      return number(input);
    } else if (random.nextDouble() < input.nulls) {
      return null;
    }
    return input.isVector()
        ? values.vector(input.width)
        : RandomRows.seq(Stream.generate(() -> number(input)).limit(input.width));
  }

  private Object number(RandomInput input) {
    if (random.nextDouble() < input.nulls) {
      return null;
    }
    Object value = values.atom(input.element);
    if (random.nextDouble() < input.specials) {
      double special = SPECIAL[random.nextInt(SPECIAL.length)];
      if (value instanceof Float) {
        return (float) special;
      } else if (value instanceof Double) {
        return special;
      }
    }
    return ansi && value instanceof Long wide ? (Object) (wide >> 8) : value;
  }

  /** Returns, for each element of each input in turn, a row of Spark SQL's aggregates. */
  private static Iterator<Row> sparkSql(
      SparkSession spark, List<RandomInput> inputs, List<Row> rows) {
    // One group for each element, and one column for each type, keep the query small.
    List<DataType> types =
        inputs.stream().filter(in -> !in.isVector()).map(RandomInput::element).distinct().toList();
    StructType schema = new StructType().add("element", DataTypes.IntegerType);
    List<Column> aggregates = new ArrayList<>();
    for (DataType type : types) {
      Column x = functions.col("t" + types.indexOf(type));
      schema = schema.add("t" + types.indexOf(type), type);
      aggregates.add(
          functions.struct(
              functions.sum(x).as("SUM"),
              functions.product(x).as("PRODUCT"),
              functions.min(x).as("MIN"),
              functions.max(x).as("MAX"),
              functions.avg(x).as("MEAN"),
              functions.var_samp(x).as("VARIANCE"),
              functions.stddev_samp(x).as("STDDEV")));
    }
    List<Row> cells = new ArrayList<>();
    List<Integer> typeOfElement = new ArrayList<>();
    for (RandomInput input : inputs) {
      int type = types.indexOf(input.isVector() ? DataTypes.DoubleType : input.element);
      for (int i = 0; i < Math.abs(input.width); i++) {
        for (Row row : rows) {
          Object[] cell = new Object[1 + types.size()];
          cell[0] = typeOfElement.size();
          cell[1 + type] = element(row.get(inputs.indexOf(input)), i);
          cells.add(RowFactory.create(cell));
        }
        typeOfElement.add(type);
      }
    }
    return Partitions.of(spark, schema, List.of(cells))
        .coalesce(1)
        .groupBy("element")
        .agg(functions.count("element"), aggregates.toArray(Column[]::new))
        .collectAsList()
        .stream()
        .sorted(Comparator.comparingInt(row -> row.getInt(0)))
        .map(row -> row.getStruct(2 + typeOfElement.get(row.getInt(0))))
        .iterator();
  }

  private static Object element(Object cell, int index) {
    if (cell instanceof Vector vector) {
      return vector.apply(index);
    }
    return cell instanceof scala.collection.Seq<?> array ? array.apply(index) : cell;
  }

  private static void check(RandomInput input, Row result, boolean allNull, List<Row> elements) {
    for (Reduction.Kind kind : kinds(input).toList()) {
      String name = REDUCTIONS.get(kind).apply(input.name).name();
      Object actual = result.getAs(name);
      if (allNull) {
        assertThat(actual).as(name).isNull();
      } else if (input.width >= 0 && (actual != null || !input.isVector())) {
        int size =
            actual instanceof Vector v ? v.size() : result.getList(result.fieldIndex(name)).size();
        assertThat(size).as(name).isEqualTo(input.width);
      }
      for (int i = 0; i < elements.size(); i++) {
        DataType type = elements.get(i).schema().apply(kind.name()).dataType();
        assertThat(result.schema().apply(name).dataType())
            .as(name)
            .isEqualTo(
                input.isVector()
                    ? input.element
                    : input.width < 0 ? type : DataTypes.createArrayType(type));
        assertSame(
            name + "[" + i + "] of " + input,
            element(actual, i),
            elements.get(i).getAs(kind.name()));
      }
    }
  }

  /** Finite floating-point numbers may differ by rounding. All else is exact. */
  static void assertSame(String what, Object actual, Object expected) {
    if (actual instanceof Double x && expected instanceof Double y && Double.isFinite(y)) {
      assertThat(x).as(what).isCloseTo(y, within(1e-10 * Math.abs(y)));
    } else if (actual instanceof Float x && expected instanceof Float y && y == 0) {
      // Spark SQL takes whichever of 0.0 and -0.0 it meets first.
      assertThat(Math.abs(x)).as(what).isZero();
    } else {
      assertThat(actual).as(what).isEqualTo(expected);
    }
  }
}
