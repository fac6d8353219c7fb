package io.sparkcollectives.columns;

import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.columns.NumericColumn.Kind;
import io.sparkcollectives.columns.NumericColumn.Shape;
import io.sparkcollectives.memory.Arena;
import io.sparkcollectives.memory.NativeBuffer;
import java.util.Iterator;
import java.util.Objects;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.unsafe.Platform;

/** Copies one dense column from rows to the device: straight, or through a pinned window. */
final class ColumnUpload {
  private static final int WINDOW_BYTES = 8 << 20;

  private final NativeBuffer target;
  private final NativeBuffer window;
  private final long windowAddress;
  private final int elementBytes;
  private long filled;
  private long sent;

  private ColumnUpload(NativeBuffer target, NativeBuffer window) {
    this.target = target;
    this.window = window;
    this.windowAddress = window.address();
    this.elementBytes = target.type().bytes();
  }

  /** Returns the {@code count} elements that the rows hold. The caller closes the result. */
  static NativeBuffer run(Arena arena, NumericColumn column, long count, Iterator<UnsafeRow> rows) {
    ElementType type = elementType(column.kind());
    NativeBuffer target = arena.allocate(type, count);
    try (NativeBuffer pinned =
        arena.device().isHost()
            ? null
            : arena.allocateStaging(type, Math.min(count, WINDOW_BYTES / type.bytes()))) {
      ColumnUpload upload = new ColumnUpload(target, pinned == null ? target : pinned);
      rows.forEachRemaining(row -> upload.add(column, row));
      upload.flush();
      return target;
    } catch (RuntimeException | Error e) {
      target.close();
      throw e;
    }
  }

  private static ElementType elementType(Kind kind) {
    return switch (kind) {
      case BYTE -> ElementType.INT8;
      case SHORT, INT -> ElementType.INT32;
      case LONG -> ElementType.INT64;
      case FLOAT -> ElementType.FLOAT32;
      case DOUBLE -> ElementType.FLOAT64;
      case DECIMAL -> throw new IllegalArgumentException("No buffer holds decimals.");
    };
  }

  private void add(NumericColumn column, UnsafeRow row) {
    if (column.shape() == Shape.SCALAR) {
      addNumber(column.kind(), row, column.ordinal());
      return;
    }
    UnsafeArrayData array = (UnsafeArrayData) column.elements(row);
    if (column.kind() == Kind.SHORT) {
      for (int i = 0; i < array.numElements(); i++) {
        Platform.putInt(null, claim(1), array.getShort(i));
      }
      return;
    }
    long from = UnsafeArrays.valuesOffset(array);
    for (long left = array.numElements(); left > 0; ) {
      long count = Math.min(left, room());
      Platform.copyMemory(array.getBaseObject(), from, null, claim(count), count * elementBytes);
      from += count * elementBytes;
      left -= count;
    }
  }

  private void addNumber(Kind kind, UnsafeRow row, int ordinal) {
    switch (kind) {
      case BYTE -> Platform.putByte(null, claim(1), row.getByte(ordinal));
      case SHORT -> Platform.putInt(null, claim(1), row.getShort(ordinal));
      case INT, FLOAT -> Platform.putInt(null, claim(1), row.getInt(ordinal));
      default -> Platform.putLong(null, claim(1), row.getLong(ordinal));
    }
  }

  /** Returns how many elements the window can take now, which is at least one. */
  private long room() {
    if (filled == window.count()) {
      flush();
    }
    if (sent + filled >= target.count()) {
      throw new IllegalStateException("Stored rows are damaged: they have grown since loading.");
    }
    return Math.min(window.count(), target.count() - sent) - filled;
  }

  /** Returns the address for the next elements. */
  private long claim(long count) {
    Objects.checkFromIndexSize(0, count, room());
    filled += count;
    return windowAddress + (filled - count) * elementBytes;
  }

  private void flush() {
    if (!window.equals(target) && filled > 0) {
      target.slice(sent, filled).copyFrom(window.slice(0, filled));
    }
    sent += filled;
    filled = 0;
  }
}
