package io.sparkcollectives.internal.reduce;

import io.sparkcollectives.internal.columnar.UnsafeArrays;
import java.util.EnumMap;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.GenericArrayData;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** One operand's totals over some rows, on the host. Each array is made when it is first needed. */
final class HostTotals {
  /** The form in which totals pass through a shuffle. */
  static final StructType SCHEMA =
      new StructType()
          .add("width", DataTypes.IntegerType)
          .add("rows", DataTypes.LongType)
          .add("nulls", DataTypes.createArrayType(DataTypes.LongType))
          .add(
              "statistics",
              DataTypes.createArrayType(DataTypes.createArrayType(DataTypes.LongType)))
          .add(
              "moments", DataTypes.createArrayType(DataTypes.createArrayType(DataTypes.DoubleType)))
          .add(
              "coMoments",
              DataTypes.createArrayType(DataTypes.createArrayType(DataTypes.DoubleType)));

  final Operand operand;
  final int width;
  final Map<RunningTotalKind, long[]> statistics = new EnumMap<>(RunningTotalKind.class);

  /** The rows in which the operand is not null. */
  long rows;

  /** In how many of those rows each element is null, unless none ever is. */
  long @Nullable [] nulls;

  @Nullable Moments moments;
  @Nullable CoMoments coMoments;

  HostTotals(Operand operand, int width) {
    this.operand = operand;
    this.width = width;
  }

  long[] statistic(RunningTotalKind statistic) {
    return statistics.computeIfAbsent(statistic, absent -> absent.empty(width));
  }

  long[] nulls() {
    if (nulls == null) {
      nulls = new long[width];
    }
    return nulls;
  }

  Moments moments() {
    if (moments == null) {
      moments = Moments.empty(width);
    }
    return moments;
  }

  CoMoments coMoments() {
    if (coMoments == null) {
      if (width > CoMoments.MAX_WIDTH) {
        throw new IllegalArgumentException(
            "covariance takes at most %d elements, but column '%s' has %d. Slice or project it first."
                .formatted(CoMoments.MAX_WIDTH, operand.first().name(), width));
      }
      coMoments = new CoMoments(width);
    }
    return coMoments;
  }

  /** Returns the number of an element's values that are not null. */
  long count(int element) {
    return nulls == null ? rows : rows - nulls[element];
  }

  InternalRow toRow() {
    Stream<double[]> momentArrays =
        moments == null
            ? Stream.empty()
            : Stream.of(moments.counts(), moments.means(), moments.squares());
    return new GenericInternalRow(
        new Object[] {
          width,
          rows,
          nulls == null ? null : UnsafeArrayData.fromPrimitiveArray(nulls),
          new GenericArrayData(
              operand.statistics().stream()
                  .map(statistic -> UnsafeArrayData.fromPrimitiveArray(statistic(statistic)))
                  .toArray()),
          new GenericArrayData(momentArrays.map(UnsafeArrayData::fromPrimitiveArray).toArray()),
          new GenericArrayData(
              Stream.ofNullable(coMoments)
                  .flatMap(each -> each.arrays().stream())
                  .map(UnsafeArrayData::fromPrimitiveArray)
                  .toArray())
        });
  }

  static int widthOf(InternalRow other) {
    return other.getInt(0);
  }

  /** Adds totals of the same width that {@link #toRow} made. */
  void merge(InternalRow other) {
    rows += other.getLong(1);
    if (!other.isNullAt(2)) {
      RunningTotalKind.INTEGER_SUM.merge(nulls(), 0, other.getArray(2).toLongArray(), 0, width);
    }
    int index = 0;
    for (RunningTotalKind statistic : operand.statistics()) {
      ArrayData terms = other.getArray(3).getArray(index++);
      if (statistic == RunningTotalKind.SUM && terms instanceof UnsafeArrayData doubles) {
        // A wide sum is added where it lies.
        UnsafeArrays.addDoubles(doubles, statistic(statistic));
      } else {
        statistic.merge(statistic(statistic), 0, terms.toLongArray(), 0, width);
      }
    }
    ArrayData pairs = other.getArray(5);
    if (pairs.numElements() > 0) {
      coMoments()
          .merge(
              new CoMoments(
                  width,
                  IntStream.range(0, 3).mapToObj(i -> pairs.getArray(i).toDoubleArray()).toList()));
    }
    ArrayData theirs = other.getArray(4);
    if (theirs.numElements() > 0) {
      moments()
          .merge(
              new Moments(
                  theirs.getArray(0).toDoubleArray(),
                  theirs.getArray(1).toDoubleArray(),
                  theirs.getArray(2).toDoubleArray()));
    }
  }
}
