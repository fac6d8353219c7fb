package io.sparkcollectives.api;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Objects;

/** A buffer over a range of a primitive array. */
final class ArrayBuffer implements Buffer {
  private static final int MAX_ARRAY_LENGTH = Integer.MAX_VALUE - 8;

  private final Object array;
  private final int offset;
  private final int count;
  private final ElementType type;
  private volatile boolean closed;

  ArrayBuffer(Object array, int length, ElementType type) {
    this(array, 0, length, type);
  }

  private ArrayBuffer(Object array, int offset, int count, ElementType type) {
    this.array = array;
    this.offset = offset;
    this.count = count;
    this.type = type;
  }

  /** Wraps an array as the other side of a copy with {@code buffer}, under that buffer's type. */
  static ArrayBuffer standingFor(Buffer buffer, Object array, int length) {
    Class<?> expected =
        switch (buffer.type()) {
          case INT8, UINT8 -> byte[].class;
          case FLOAT16, BFLOAT16 -> short[].class;
          case INT32, UINT32 -> int[].class;
          case INT64, UINT64 -> long[].class;
          case FLOAT32 -> float[].class;
          case FLOAT64 -> double[].class;
        };
    if (!expected.isInstance(array)) {
      throw new IllegalArgumentException(
          "A %s buffer is copied to and from %s, not %s. Copies do not convert values."
              .formatted(
                  buffer.type(), expected.getSimpleName(), array.getClass().getSimpleName()));
    }
    return new ArrayBuffer(array, length, buffer.type());
  }

  static int lengthFor(Buffer buffer) {
    if (buffer.count() > MAX_ARRAY_LENGTH) {
      throw new IllegalStateException(
          buffer.count() + " elements do not fit a Java array. Copy slices of the buffer instead.");
    }
    return (int) buffer.count();
  }

  @Override
  public ElementType type() {
    return type;
  }

  @Override
  public long count() {
    return count;
  }

  @Override
  public long address() {
    throw new UnsupportedOperationException(
        "A Java array has no fixed address. Use Communicator.allocate and copy the array in.");
  }

  @Override
  public Buffer slice(long from, long length) {
    checkOpen();
    Objects.checkFromIndexSize(from, length, count);
    return new ArrayBuffer(array, offset + (int) from, (int) length, type);
  }

  @Override
  public boolean overlaps(Buffer other) {
    return other instanceof ArrayBuffer that
        && array == that.array
        && Math.max(offset, that.offset) < Math.min(offset + count, that.offset + that.count);
  }

  @Override
  public void copyFrom(Buffer source) {
    source.copyTo(this);
  }

  @Override
  public void copyTo(Buffer target) {
    if (!(target instanceof ArrayBuffer that)) {
      target.copyFrom(this);
      return;
    }
    checkOpen();
    that.checkOpen();
    if (that.type != type || that.count != count) {
      throw new IllegalArgumentException(
          "Cannot copy " + this + " to " + that + ": types and counts must be equal.");
    }
    System.arraycopy(array, offset, that.array, that.offset, count);
  }

  @Override
  public void copyFrom(ByteBuffer source) {
    ByteBuffer bytes = nativeView(source);
    switch (type) {
      case INT8, UINT8 -> bytes.get((byte[]) array, offset, count);
      case FLOAT16, BFLOAT16 -> bytes.asShortBuffer().get((short[]) array, offset, count);
      case INT32, UINT32 -> bytes.asIntBuffer().get((int[]) array, offset, count);
      case INT64, UINT64 -> bytes.asLongBuffer().get((long[]) array, offset, count);
      case FLOAT32 -> bytes.asFloatBuffer().get((float[]) array, offset, count);
      case FLOAT64 -> bytes.asDoubleBuffer().get((double[]) array, offset, count);
    }
  }

  @Override
  public void copyTo(ByteBuffer target) {
    ByteBuffer bytes = nativeView(target);
    switch (type) {
      case INT8, UINT8 -> bytes.put((byte[]) array, offset, count);
      case FLOAT16, BFLOAT16 -> bytes.asShortBuffer().put((short[]) array, offset, count);
      case INT32, UINT32 -> bytes.asIntBuffer().put((int[]) array, offset, count);
      case INT64, UINT64 -> bytes.asLongBuffer().put((long[]) array, offset, count);
      case FLOAT32 -> bytes.asFloatBuffer().put((float[]) array, offset, count);
      case FLOAT64 -> bytes.asDoubleBuffer().put((double[]) array, offset, count);
    }
  }

  private ByteBuffer nativeView(ByteBuffer bytes) {
    checkOpen();
    if (bytes.remaining() != (long) count * type.bytes()) {
      throw new IllegalArgumentException(
          "Cannot copy between %s and %d bytes: sizes must be equal."
              .formatted(this, bytes.remaining()));
    }
    return bytes.slice().order(ByteOrder.nativeOrder());
  }

  private void checkOpen() {
    if (closed) {
      throw new IllegalStateException("This buffer is closed.");
    }
  }

  @Override
  public void close() {
    closed = true;
  }

  @Override
  public String toString() {
    return count + " " + type;
  }
}
