package io.sparkcollectives.internal.reduce;

import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.internal.columnar.MlVectors;
import io.sparkcollectives.internal.columnar.NumericColumn;
import io.sparkcollectives.internal.columnar.NumericColumn.NumberType;
import io.sparkcollectives.internal.columnar.NumericColumn.Shape;
import java.io.Serializable;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.function.IntToDoubleFunction;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.GenericArrayData;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** One reduction of a column: the totals that it needs, and its value by Spark SQL's rules. */
record ColumnAggregate(Reduction reduction, NumericColumn column, boolean ansi)
    implements Serializable {
  /** Up to here, no statistic of an exact sum is ambiguous. */
  private static final long MAX_EXACT_ROWS = 1L << 42;

  static ColumnAggregate of(Reduction reduction, StructType input, int ordinal, boolean ansi) {
    NumericColumn column = NumericColumn.require(input, ordinal, reduction.toString());
    if (reduction.kind() == Reduction.Kind.COVARIANCE && column.shape() == Shape.SCALAR) {
      throw new IllegalArgumentException(
          "%s needs arrays or vectors, but column '%s' is %s. Put the columns together with array()."
              .formatted(reduction, column.name(), column.type().simpleString()));
    }
    if (column.elementType() instanceof DecimalType decimal) {
      checkExact(reduction, column, decimal);
    }
    return new ColumnAggregate(reduction, column, ansi);
  }

  private static void checkExact(Reduction reduction, NumericColumn column, DecimalType decimal) {
    int digits = Decimal.MAX_LONG_DIGITS();
    String casts =
        switch (reduction.kind()) {
          case PRODUCT, VARIANCE, STDDEV, COVARIANCE -> column.typeWith("double");
          default ->
              decimal.precision() <= digits
                  ? null
                  : column.typeWith("double")
                      + ", or to a decimal of at most 18 digits such as "
                      + column.typeWith("decimal(18," + Math.min(decimal.scale(), 6) + ")");
        };
    if (casts != null) {
      throw new IllegalArgumentException(
          "%s cannot be exact on column '%s', which is %s. Cast it to %s."
              .formatted(reduction, column.name(), column.type().simpleString(), casts));
    }
  }

  Operand.Needs needs() {
    Set<RunningTotalKind> statistics =
        switch (reduction.kind()) {
          case SUM -> column.isFloating() ? Set.of(RunningTotalKind.SUM) : integerStatistics();
          case MEAN ->
              column.kind() == NumberType.DECIMAL
                  ? integerStatistics()
                  : Set.of(RunningTotalKind.SUM);
          case PRODUCT -> Set.of(RunningTotalKind.PRODUCT);
          case MIN -> Set.of(RunningTotalKind.MIN);
          case MAX -> Set.of(RunningTotalKind.MAX);
          case VARIANCE, STDDEV, COUNT, COVARIANCE -> Set.of();
        };
    return new Operand.Needs(column.isFloating(), statistics, needsMoments(), isMatrix());
  }

  private boolean isMatrix() {
    return reduction.kind() == Reduction.Kind.COVARIANCE;
  }

  private boolean needsMoments() {
    return reduction.kind() == Reduction.Kind.VARIANCE || reduction.kind() == Reduction.Kind.STDDEV;
  }

  /** The highest statistic must never wrap, unless the sum itself may. */
  private Set<RunningTotalKind> integerStatistics() {
    if (column.kind() == NumberType.DECIMAL || (ansi && column.kind() == NumberType.LONG)) {
      return Set.of(
          RunningTotalKind.INTEGER_SUM, RunningTotalKind.MIDDLE_SUM, RunningTotalKind.HIGH_SUM);
    }
    return ansi && column.kind() == NumberType.INT
        ? Set.of(RunningTotalKind.INTEGER_SUM, RunningTotalKind.MIDDLE_SUM)
        : Set.of(RunningTotalKind.INTEGER_SUM);
  }

  DataType resultType() {
    if (isMatrix()) {
      return DataTypes.createArrayType(DataTypes.createArrayType(DataTypes.DoubleType));
    }
    return switch (column.shape()) {
      case SCALAR -> elementType();
      case ARRAY -> DataTypes.createArrayType(elementType());
      case VECTOR -> column.type();
    };
  }

  private DataType elementType() {
    DataType input = column.elementType();
    return switch (reduction.kind()) {
      case MIN, MAX -> input;
      case SUM ->
          input instanceof DecimalType decimal
              ? new DecimalType(decimal.precision() + 10, decimal.scale())
              : column.isFloating() ? DataTypes.DoubleType : DataTypes.LongType;
      case MEAN ->
          input instanceof DecimalType decimal
              ? new DecimalType(decimal.precision() + 4, decimal.scale() + 4)
              : DataTypes.DoubleType;
      default -> DataTypes.DoubleType;
    };
  }

  /** Returns the result, from the totals over all ranks of the operand that has this column. */
  @Nullable Object value(HostTotals totals) {
    if (isMatrix()) {
      return totals.rows == 0 ? null : matrix(totals.coMoments(), totals.width);
    }
    int fewest = needsMoments() ? 2 : 1;
    if (totals.rows == 0 || (column.shape() == Shape.VECTOR && totals.rows < fewest)) {
      return null;
    }
    IntFunction<@Nullable Object> present = elements(totals);
    IntFunction<@Nullable Object> element = i -> totals.count(i) < fewest ? null : present.apply(i);
    if (column.shape() == Shape.SCALAR) {
      return element.apply(totals.operand.columns().indexOf(column));
    }
    ArrayData array;
    if (elementType() instanceof DoubleType && totals.nulls == null && totals.rows >= fewest) {
      IntToDoubleFunction values = doubles(totals);
      array = UnsafeArrayData.createFreshArray(totals.width, Double.BYTES);
      for (int i = 0; i < totals.width; i++) {
        array.setDouble(i, values.applyAsDouble(i));
      }
    } else {
      array = new GenericArrayData(IntStream.range(0, totals.width).mapToObj(element).toArray());
    }
    return column.shape() == Shape.VECTOR ? MlVectors.dense(array) : array;
  }

  private static ArrayData matrix(CoMoments pairs, int width) {
    Object[] rows = new Object[width];
    for (int i = 0; i < width; i++) {
      UnsafeArrayData row = UnsafeArrayData.createFreshArray(width, Double.BYTES);
      for (int j = 0; j < width; j++) {
        if (pairs.count(i, j) < 2) {
          row.setNullAt(j);
        } else {
          row.setDouble(j, pairs.covariance(i, j));
        }
      }
      rows[i] = row;
    }
    return new GenericArrayData(rows);
  }

  private IntFunction<@Nullable Object> elements(HostTotals totals) {
    DataType type = elementType();
    if (type instanceof DoubleType || type instanceof FloatType) {
      IntToDoubleFunction doubles = doubles(totals);
      return type instanceof FloatType
          ? i -> (float) doubles.applyAsDouble(i)
          : doubles::applyAsDouble;
    }
    if (reduction.kind() == Reduction.Kind.MIN || reduction.kind() == Reduction.Kind.MAX) {
      long[] extremes = extremes(totals);
      return i -> narrow(extremes[i]);
    }
    if (totals.rows > MAX_EXACT_ROWS) {
      throw new ArithmeticException(
          reduction + " is exact for at most 2^42 rows. Cast the column to double.");
    }
    long[] sums = totals.statistic(RunningTotalKind.INTEGER_SUM);
    IntToLongFunction wraps = wraps(totals);
    if (type instanceof DecimalType result) {
      return i -> decimal(result, sums[i], wraps.applyAsLong(i), totals.count(i), i);
    }
    return i -> ansi && wraps.applyAsLong(i) != 0 ? overflow(i) : sums[i];
  }

  private IntToDoubleFunction doubles(HostTotals totals) {
    if (needsMoments()) {
      Moments moments = totals.moments();
      return reduction.kind() == Reduction.Kind.STDDEV
          ? i -> Math.sqrt(moments.variance(i))
          : moments::variance;
    }
    long[] words = totals.statistic(needs().statistics().iterator().next());
    return switch (reduction.kind()) {
      case MIN, MAX -> i -> RunningTotalKind.valueOfKey(words[i]);
      case MEAN -> i -> Double.longBitsToDouble(words[i]) / (double) totals.count(i);
      default -> i -> Double.longBitsToDouble(words[i]);
    };
  }

  private long[] extremes(HostTotals totals) {
    return totals.statistic(
        reduction.kind() == Reduction.Kind.MIN ? RunningTotalKind.MIN : RunningTotalKind.MAX);
  }

  private Object narrow(long word) {
    if (column.elementType() instanceof DecimalType decimal) {
      return Decimal.apply(word, decimal.precision(), decimal.scale());
    }
    return switch (column.kind()) {
      case BYTE -> (Object) (byte) word;
      case SHORT -> (Object) (short) word;
      case INT -> (Object) (int) word;
      default -> (Object) word;
    };
  }

  /**
   * Returns by how many times 2^64 an element's true sum exceeds the wrapped one. What a statistic
   * has beyond the one above it is the sum of 21 more bits, which never wraps. So the true sum
   * follows to a double's precision, and that is far finer than 2^64.
   */
  private IntToLongFunction wraps(HostTotals totals) {
    long[][] sums =
        integerStatistics().stream().sorted().map(totals::statistic).toArray(long[][]::new);
    int step = RunningTotalKind.MIDDLE_SUM.shift();
    return i -> {
      double sum = (double) sums[sums.length - 1][i];
      for (int level = sums.length - 2; level >= 0; level--) {
        sum = Math.scalb(sum, step) + (double) (sums[level][i] - (sums[level + 1][i] << step));
      }
      return Math.round(Math.scalb(sum - (double) sums[0][i], -Long.SIZE));
    };
  }

  private @Nullable Object decimal(DecimalType result, long sum, long wraps, long count, int i) {
    BigDecimal exact =
        new BigDecimal(
            BigInteger.valueOf(wraps).shiftLeft(Long.SIZE).add(BigInteger.valueOf(sum)),
            ((DecimalType) column.elementType()).scale());
    if (reduction.kind() == Reduction.Kind.MEAN) {
      exact = exact.divide(BigDecimal.valueOf(count), result.scale(), RoundingMode.HALF_UP);
    }
    if (exact.precision() > result.precision()) {
      return ansi ? overflow(i) : null;
    }
    return Decimal.apply(exact, result.precision(), result.scale());
  }

  private Object overflow(int element) {
    throw new ArithmeticException(
        ("%s overflows %s%s. Cast column '%s' to %s, or set spark.sql.ansi.enabled to false to"
                + " allow the overflow.")
            .formatted(
                reduction,
                elementType().simpleString(),
                column.shape() == Shape.SCALAR ? "" : " at element " + element,
                column.name(),
                column.typeWith("double")));
  }
}
