package io.sparkcollectives.internal.columnar;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.internal.columnar.NumericColumn.NumberType;
import io.sparkcollectives.internal.columnar.NumericColumn.Shape;
import io.sparkcollectives.internal.memory.Arena;
import io.sparkcollectives.internal.memory.NativeBuffer;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/** Copies one dense column from batches to a buffer: straight, or through a pinned window. */
public final class ColumnUpload {
  /** All windows of one pass together. */
  private static final int WINDOW_BYTES = 8 << 20;

  private final NumericColumn column;
  private final Buffer target;
  private final NativeBuffer window;
  private final long windowAddress;
  private final int elementBytes;
  private final ParallelCopies copies;
  private long filled;
  private long sent;

  /** How many elements the window takes before it is flushed. */
  private long limit;

  private ColumnUpload(NumericColumn column, Buffer target, NativeBuffer window, boolean onGpu) {
    // A rank with a GPU is alone on many cores.
    this.copies = new ParallelCopies(onGpu);
    this.column = column;
    this.target = target;
    this.window = window;
    this.windowAddress = window.address();
    this.elementBytes = target.type().bytes();
  }

  /** Returns columns of {@code count} elements each, from one pass. The caller closes them. */
  public static List<NativeBuffer> run(
      Arena arena, List<NumericColumn> columns, long count, Iterator<RetainedBatch> batches) {
    List<NativeBuffer> targets = new ArrayList<>();
    try {
      columns.forEach(column -> targets.add(arena.allocate(elementType(column.kind()), count)));
      runInto(arena, columns, targets, batches);
      return targets;
    } catch (RuntimeException | Error e) {
      targets.forEach(NativeBuffer::close);
      throw e;
    }
  }

  /** Fills a target for each column, from one pass. */
  public static void runInto(
      Arena arena,
      List<NumericColumn> columns,
      List<? extends Buffer> targets,
      Iterator<RetainedBatch> batches) {
    if (!arena.device().isHost()) {
      // A batch on the GPU is copied under the Accelerator's semaphore.
      arena.awaitIdle();
    }
    List<NativeBuffer> pinned = new ArrayList<>();
    try {
      ColumnUpload[] uploads = new ColumnUpload[columns.size()];
      for (int i = 0; i < uploads.length; i++) {
        Buffer target = targets.get(i);
        ElementType type = target.type();
        NativeBuffer window;
        if (arena.device().isHost() && target instanceof NativeBuffer direct) {
          window = direct;
        } else {
          long share = Math.max(1, WINDOW_BYTES / uploads.length / type.bytes());
          window = arena.allocateStaging(type, Math.min(target.count(), share));
          pinned.add(window);
        }
        uploads[i] = new ColumnUpload(columns.get(i), target, window, !arena.device().isHost());
      }
      batches.forEachRemaining(batch -> Stream.of(uploads).forEach(batch::addTo));
      Stream.of(uploads).forEach(ColumnUpload::flush);
    } finally {
      pinned.forEach(NativeBuffer::close);
    }
  }

  public static ElementType elementType(NumberType kind) {
    return switch (kind) {
      case BYTE -> ElementType.INT8;
      case SHORT, INT -> ElementType.INT32;
      case LONG -> ElementType.INT64;
      case FLOAT -> ElementType.FLOAT32;
      case DOUBLE -> ElementType.FLOAT64;
      case DECIMAL -> throw new IllegalArgumentException("No buffer holds decimals.");
    };
  }

  public NumericColumn column() {
    return column;
  }

  /** Returns whether the rank has a GPU, and the target takes the numbers as they are. */
  public boolean takesDeviceMemory() {
    return target instanceof NativeBuffer
        && !window.equals(target)
        && column.kind() != NumberType.SHORT;
  }

  /** Adds numbers that lie end to end in cuDF's memory. */
  public void addFromDevice(long address, long count) {
    flush();
    ((NativeBuffer) target.slice(sent, count)).copyFromCudf(address);
    sent += count;
    limit = 0;
  }

  void add(PrimitiveArray values) {
    addElements(values.base(), values.offset(), values.count());
  }

  /** Adds a row whose arrays are unsafe ones. */
  void add(InternalRow row) {
    if (column.shape() == Shape.SCALAR) {
      addNumber(column.kind(), row, column.ordinal());
      return;
    }
    UnsafeArrayData array = (UnsafeArrayData) column.denseElements(row);
    addElements(array.getBaseObject(), UnsafeArrays.valuesOffset(array), array.numElements());
  }

  /** Adds numbers of the column's kind, which lie end to end. */
  private void addElements(@Nullable Object base, long offset, int elements) {
    if (column.kind() == NumberType.SHORT) {
      for (long i = 0; i < elements; i++) {
        Platform.putInt(null, claim(1), Platform.getShort(base, offset + i * Short.BYTES));
      }
      return;
    }
    long from = offset;
    for (long left = elements; left > 0; ) {
      long count = Math.min(left, room());
      copies.add(base, from, claim(count), count * elementBytes);
      from += count * elementBytes;
      left -= count;
    }
  }

  private void addNumber(NumberType kind, InternalRow row, int ordinal) {
    switch (kind) {
      case BYTE -> Platform.putByte(null, claim(1), row.getByte(ordinal));
      case SHORT -> Platform.putInt(null, claim(1), row.getShort(ordinal));
      case INT -> Platform.putInt(null, claim(1), row.getInt(ordinal));
      case FLOAT -> Platform.putFloat(null, claim(1), row.getFloat(ordinal));
      case DOUBLE -> Platform.putDouble(null, claim(1), row.getDouble(ordinal));
      default -> Platform.putLong(null, claim(1), row.getLong(ordinal));
    }
  }

  /** Returns how many elements the window can take now, which is at least one. */
  private long room() {
    if (filled == limit) {
      flush();
      limit = Math.min(window.count(), target.count() - sent);
      if (limit == 0) {
        throw new IllegalStateException("Stored rows are damaged: they have grown since loading.");
      }
    }
    return limit - filled;
  }

  /** Returns the address for the next elements. */
  private long claim(long count) {
    Objects.checkFromIndexSize(0, count, room());
    filled += count;
    return windowAddress + (filled - count) * elementBytes;
  }

  private void flush() {
    copies.finish();
    if (!window.equals(target) && filled > 0) {
      target.slice(sent, filled).copyFrom(window.slice(0, filled));
    }
    sent += filled;
    filled = 0;
  }
}
