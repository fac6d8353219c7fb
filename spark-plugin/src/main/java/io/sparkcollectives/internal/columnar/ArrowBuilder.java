package io.sparkcollectives.internal.columnar;

import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.BitSet;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.MapData;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.unsafe.Platform;

/** Makes one {@link ArrowColumn} of values from rows. */
public final class ArrowBuilder {
  private static final int MAX_BYTES = Integer.MAX_VALUE - 64;

  private final ArrowType type;
  private final List<ArrowBuilder> children;
  private final BitSet nulls = new BitSet();
  private ByteBuffer data = allocate(0);
  private ByteBuffer offsets = allocate(0);
  private int rows;

  public ArrowBuilder(ArrowType type) {
    this.type = type;
    this.children = type.children().stream().map(ArrowBuilder::new).toList();
    markOffset();
  }

  /** Adds a row to a column of lists. */
  public void addList(ArrayData elements) {
    children.get(0).addAll(elements);
    endRow();
  }

  /** Adds the value at a place in a row or an array. */
  public void add(SpecializedGetters from, int index) {
    if (from.isNullAt(index)) {
      addNull();
      return;
    }
    data = withRoom(data, type.kind().bytes);
    switch (type.kind()) {
      case BOOLEAN -> data.put((byte) (from.getBoolean(index) ? 1 : 0));
      case INT8, UINT8 -> data.put(from.getByte(index));
      case INT16 -> data.putShort(from.getShort(index));
      case INT32, DATE -> data.putInt(from.getInt(index));
      case INT64, TIMESTAMP -> data.putLong(from.getLong(index));
      case FLOAT32 -> data.putFloat(from.getFloat(index));
      case FLOAT64 -> data.putDouble(from.getDouble(index));
      case DECIMAL64 -> data.putLong(decimal(from, index).toUnscaledLong());
      case DECIMAL128 -> {
        BigInteger unscaled = decimal(from, index).toJavaBigDecimal().unscaledValue();
        data.putLong(unscaled.longValue()).putLong(unscaled.shiftRight(Long.SIZE).longValue());
      }
      case STRING -> {
        byte[] bytes = from.getUTF8String(index).getBytes();
        data = withRoom(data, bytes.length).put(bytes);
      }
      case BINARY -> {
        byte[] bytes = from.getBinary(index);
        children.get(0).addPlain(bytes, Platform.BYTE_ARRAY_OFFSET, bytes.length);
      }
      case LIST -> children.get(0).addAll(from.getArray(index));
      case MAP -> {
        MapData map = from.getMap(index);
        ArrowBuilder entries = children.get(0);
        entries.children.get(0).addAll(map.keyArray());
        entries.children.get(1).addAll(map.valueArray());
        entries.rows += map.numElements();
      }
      case STRUCT -> {
        InternalRow struct = from.getStruct(index, children.size());
        for (int i = 0; i < children.size(); i++) {
          children.get(i).add(struct, i);
        }
      }
    }
    endRow();
  }

  private Decimal decimal(SpecializedGetters from, int index) {
    DecimalType sql = (DecimalType) type.sql();
    return from.getDecimal(index, sql.precision(), sql.scale());
  }

  private void addNull() {
    nulls.set(rows);
    data = withRoom(data, type.kind().bytes);
    data.position(data.position() + type.kind().bytes);
    if (type.kind() == ArrowType.Layout.STRUCT) {
      // cuDF wants the fields of a null struct to be null too.
      children.forEach(ArrowBuilder::addNull);
    }
    endRow();
  }

  private void addAll(ArrayData values) {
    if (type.kind().isPlain()
        && values instanceof UnsafeArrayData unsafe
        && !UnsafeArrays.hasNulls(unsafe)) {
      addPlain(unsafe.getBaseObject(), UnsafeArrays.valuesOffset(unsafe), unsafe.numElements());
    } else {
      for (int i = 0; i < values.numElements(); i++) {
        add(values, i);
      }
    }
  }

  private void addPlain(Object base, long offset, int count) {
    long bytes = (long) count * type.kind().bytes;
    data = withRoom(data, bytes);
    long to = (long) Platform.BYTE_ARRAY_OFFSET + data.arrayOffset() + data.position();
    Platform.copyMemory(base, offset, data.array(), to, bytes);
    data.position(data.position() + (int) bytes);
    rows += count;
  }

  private void endRow() {
    rows++;
    markOffset();
  }

  private void markOffset() {
    if (type.kind().hasOffsets()) {
      int end = children.isEmpty() ? data.position() : children.get(0).rows;
      offsets = withRoom(offsets, Integer.BYTES).putInt(end);
    }
  }

  /** Returns the column. Nothing may be added afterwards. */
  public ArrowColumn build() {
    ByteBuffer validity = allocate(nulls.isEmpty() ? 0 : ValidityMasks.words(rows) * Long.BYTES);
    if (!nulls.isEmpty()) {
      validity.asLongBuffer().put(ValidityMasks.of(nulls, rows));
    }
    return new ArrowColumn(
        type,
        rows,
        nulls.cardinality(),
        validity,
        offsets.flip(),
        data.flip(),
        children.stream().map(ArrowBuilder::build).toList());
  }

  private static ByteBuffer withRoom(ByteBuffer buffer, long more) {
    if (more <= buffer.remaining()) {
      return buffer;
    }
    long needed = buffer.position() + more;
    if (needed > MAX_BYTES) {
      throw new IllegalArgumentException(
          "A batch of one column would take over 2 GiB. Use Shard.batches with a smaller size.");
    }
    long capacity = Math.min(MAX_BYTES, Math.max(needed, 2L * buffer.capacity()));
    return allocate((int) capacity).put(buffer.flip());
  }

  private static ByteBuffer allocate(int bytes) {
    return ByteBuffer.allocate(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }
}
