package io.sparkcollectives.internal.columnar;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayBasedMapData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.GenericArrayData;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.types.UTF8String;
import org.jspecify.annotations.Nullable;

/**
 * One column on the heap in Arrow's layout, read as Catalyst's values. Buffers are little-endian.
 *
 * @param validity a set bit for each row that is not null, or empty if none is null
 * @param offsets where each string or list starts, and where the last one ends
 */
public record ArrowColumn(
    ArrowType type,
    int rows,
    int nullCount,
    ByteBuffer validity,
    ByteBuffer offsets,
    ByteBuffer data,
    List<ArrowColumn> children) {

  /** Returns columns of equal length as rows. */
  static Iterator<InternalRow> toRows(List<ArrowColumn> columns) {
    return IntStream.range(0, columns.get(0).rows).mapToObj(row -> struct(columns, row)).iterator();
  }

  private static InternalRow struct(List<ArrowColumn> fields, int row) {
    @Nullable Object[] values = new Object[fields.size()];
    Arrays.setAll(values, i -> fields.get(i).get(row));
    return new GenericInternalRow(values);
  }

  private boolean isNull(int row) {
    return nullCount > 0 && (validity.get(row >> 3) & (1 << (row & 7))) == 0;
  }

  private @Nullable Object get(int row) {
    if (isNull(row)) {
      return null;
    }
    int at = row * type.kind().bytes;
    return switch (type.kind()) {
      case BOOLEAN -> data.get(at) != 0;
      case INT8, UINT8 -> data.get(at);
      case INT16 -> data.getShort(at);
      case INT32, DATE -> data.getInt(at);
      case INT64, TIMESTAMP -> data.getLong(at);
      case FLOAT32 -> data.getFloat(at);
      case FLOAT64 -> data.getDouble(at);
      case DECIMAL64 -> decimal(BigInteger.valueOf(data.getLong(at)));
      case DECIMAL128 -> {
        ByteBuffer bigEndian = ByteBuffer.allocate(2 * Long.BYTES);
        bigEndian.putLong(data.getLong(at + Long.BYTES)).putLong(data.getLong(at));
        yield decimal(new BigInteger(bigEndian.array()));
      }
      case STRING -> UTF8String.fromBytes(bytes(start(row), start(row + 1)));
      case BINARY -> children.get(0).bytes(start(row), start(row + 1));
      case LIST -> children.get(0).array(start(row), start(row + 1));
      case MAP -> {
        List<ArrowColumn> entry = children.get(0).children;
        yield new ArrayBasedMapData(
            entry.get(0).array(start(row), start(row + 1)),
            entry.get(1).array(start(row), start(row + 1)));
      }
      case STRUCT -> struct(children, row);
    };
  }

  int start(int row) {
    return offsets.getInt(row * Integer.BYTES);
  }

  private Decimal decimal(BigInteger unscaled) {
    DecimalType sql = (DecimalType) type.sql();
    return Decimal.apply(new BigDecimal(unscaled, sql.scale()), sql.precision(), sql.scale());
  }

  private byte[] bytes(int from, int to) {
    Objects.checkFromToIndex(from, to, data.limit());
    byte[] bytes = new byte[to - from];
    data.get(from, bytes);
    return bytes;
  }

  private ArrayData array(int from, int to) {
    Objects.checkFromToIndex(from, to, rows);
    if (type.kind().isPlain() && nullCount == 0 && to > from) {
      int size = type.kind().bytes;
      Objects.checkFromToIndex((long) from * size, (long) to * size, data.limit());
      int offset = Platform.BYTE_ARRAY_OFFSET + data.arrayOffset() + from * size;
      return UnsafeArrayData.fromPrimitiveArray(data.array(), offset, to - from, size);
    }
    @Nullable Object[] values = new Object[to - from];
    Arrays.setAll(values, i -> get(from + i));
    return new GenericArrayData(values);
  }
}
