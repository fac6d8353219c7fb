package io.sparkcollectives.internal.columnar;

import java.nio.ByteBuffer;
import java.util.Iterator;
import java.util.Objects;
import java.util.Optional;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.execution.vectorized.WritableColumnVector;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.unsafe.Platform;

/** Some rows of a column, with no null and {@code width} numbers each, end to end in one array. */
record DenseColumn(NumericColumn column, PrimitiveArray values, int width) {
  /** Copies a vector's first rows, unless there are none, or they are not dense or too large. */
  static Optional<DenseColumn> copyOf(
      NumericColumn column, ColumnVector vector, int rows, long maxBytes) {
    if (rows == 0 || hasNulls(vector, 0, rows)) {
      return Optional.empty();
    }
    Optional<Range> numbers =
        switch (column.shape()) {
          case SCALAR -> Optional.of(new Range(vector, 0, 1));
          case ARRAY -> elementsOf(vector, rows);
          case VECTOR ->
              MlVectors.denseValues(vector, rows).flatMap(arrays -> elementsOf(arrays, rows));
        };
    return numbers
        .filter(range -> (long) rows * range.width * column.kind().bytes() <= maxBytes)
        .map(
            range ->
                new DenseColumn(
                    column,
                    PrimitiveArray.copyOf(
                        column.kind(), range.vector, range.first, rows * range.width),
                    range.width));
  }

  /** Where the numbers of all rows lie, end to end. */
  private record Range(ColumnVector vector, int first, int width) {}

  private static Optional<Range> elementsOf(ColumnVector vector, int rows) {
    // Only Spark's own vectors say where an array's elements lie.
    if (!(vector instanceof WritableColumnVector arrays)) {
      return Optional.empty();
    }
    int first = arrays.getArrayOffset(0);
    int width = arrays.getArrayLength(0);
    for (int row = 0; row < rows; row++) {
      if (arrays.getArrayLength(row) != width
          || arrays.getArrayOffset(row) != first + (long) row * width) {
        return Optional.empty();
      }
    }
    ColumnVector elements = arrays.arrayData();
    return hasNulls(elements, first, rows * width)
        ? Optional.empty()
        : Optional.of(new Range(elements, first, width));
  }

  /**
   * Asks as Spark's own operators do. They never call {@code hasNull}, so a source's may be off.
   */
  private static boolean hasNulls(ColumnVector vector, int first, int count) {
    for (int i = first; i < first + count; i++) {
      if (vector.isNullAt(i)) {
        return true;
      }
    }
    return false;
  }

  /** Copies the arrays of some rows, unless they are not dense or too large. */
  static Optional<DenseColumn> copyOfArrays(
      NumericColumn column, Iterator<InternalRow> rows, int rowCount, long maxBytes) {
    byte[] bytes = new byte[0];
    int width = 0;
    int size = column.kind().bytes();
    for (int i = 0; i < rowCount; i++) {
      InternalRow row = rows.next();
      if (row.isNullAt(column.ordinal())
          || column.isSparse(row)
          || !(column.elements(row) instanceof UnsafeArrayData array)
          || UnsafeArrays.hasNulls(array)
          || (i > 0 && array.numElements() != width)
          || (long) rowCount * array.numElements() * size > maxBytes) {
        return Optional.empty();
      }
      if (i == 0) {
        width = array.numElements();
        bytes = new byte[rowCount * width * size];
      }
      Platform.copyMemory(
          array.getBaseObject(),
          UnsafeArrays.valuesOffset(array),
          bytes,
          Platform.BYTE_ARRAY_OFFSET + (long) i * width * size,
          (long) width * size);
    }
    PrimitiveArray values =
        new PrimitiveArray(column.kind(), bytes, Platform.BYTE_ARRAY_OFFSET, rowCount * width);
    return Optional.of(new DenseColumn(column, values, width));
  }

  /** Returns a column that has rows where it lies, unless it is not dense. */
  static Optional<DenseColumn> viewOf(NumericColumn column, ArrowColumn from) {
    boolean scalar = column.shape() == NumericColumn.Shape.SCALAR;
    ArrowColumn numbers = scalar ? from : from.children().get(0);
    int width = numbers.rows() / from.rows();
    if (from.nullCount() > 0
        || numbers.nullCount() > 0
        || (!scalar
            && IntStream.rangeClosed(0, from.rows())
                .anyMatch(row -> from.start(row) != row * width))) {
      return Optional.empty();
    }
    ByteBuffer data = numbers.data();
    int count = from.rows() * width;
    Objects.checkFromIndexSize(0, (long) count * column.kind().bytes(), data.limit());
    int offset = Platform.BYTE_ARRAY_OFFSET + data.arrayOffset();
    return Optional.of(
        new DenseColumn(
            column, new PrimitiveArray(column.kind(), data.array(), offset, count), width));
  }

  long rowBytes() {
    return (long) width * column.kind().bytes();
  }

  /** Copies {@code rows} rows, which are {@code step} apart, to lie end to end. */
  void copyRows(int first, int step, int rows, byte[] target, int at) {
    long size = rowBytes();
    Objects.checkFromIndexSize(first * size, ((rows - 1L) * step + 1) * size, values.bytes());
    Objects.checkFromIndexSize(at, rows * size, target.length);
    Object base = values.base();
    long from = values.offset() + first * size;
    long to = (long) Platform.BYTE_ARRAY_OFFSET + at;
    long stride = step * size;
    if (step == 1) {
      Platform.copyMemory(base, from, target, to, rows * size);
      return;
    }
    for (int i = 0; i < rows; i++, from += stride, to += size) {
      if (size == Long.BYTES) {
        Platform.putLong(target, to, Platform.getLong(base, from));
      } else if (size == Integer.BYTES) {
        Platform.putInt(target, to, Platform.getInt(base, from));
      } else {
        Platform.copyMemory(base, from, target, to, size);
      }
    }
  }

  /** Returns what sets this column of {@code target} to the value of a row, given its number. */
  IntConsumer setterOf(InternalRow target) {
    if (column.shape() == NumericColumn.Shape.SCALAR) {
      return row -> values.copyTo(target, column.ordinal(), row);
    }
    UnsafeArrayData array = UnsafeArrayData.createFreshArray(width, column.kind().bytes());
    target.update(
        column.ordinal(),
        column.shape() == NumericColumn.Shape.VECTOR ? MlVectors.dense(array) : array);
    return row -> values.copyTo(array, row * width);
  }
}
