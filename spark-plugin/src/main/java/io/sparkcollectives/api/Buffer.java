package io.sparkcollectives.api;

import java.nio.ByteBuffer;

/**
 * A run of elements of one type: a Java array, or memory on a rank's device.
 *
 * <p>Whoever allocates a buffer closes it; a method that receives one only borrows it. Buffers that
 * are still open when the rank ends are freed then. Use after that throws {@link
 * IllegalStateException}.
 *
 * <p>Copies need equal counts and equal types. A Java array stands for every type of its size and
 * kind: {@code int[]} for {@code INT32} and {@code UINT32}, and {@code short[]} for the bits of
 * {@code FLOAT16} and {@code BFLOAT16}. A copy to or from an allocated buffer follows the pending
 * calls that use it, and earlier work on the communicator's stream. A wrapped array is not ordered:
 * await its {@link Work} first.
 */
public interface Buffer extends AutoCloseable {
  /** Returns a {@code FLOAT64} buffer that aliases the array. */
  static Buffer wrap(double[] array) {
    return new ArrayBuffer(array, array.length, ElementType.FLOAT64);
  }

  /** Returns a {@code FLOAT32} buffer that aliases the array. */
  static Buffer wrap(float[] array) {
    return new ArrayBuffer(array, array.length, ElementType.FLOAT32);
  }

  /** Returns an {@code INT64} buffer that aliases the array. */
  static Buffer wrap(long[] array) {
    return new ArrayBuffer(array, array.length, ElementType.INT64);
  }

  /** Returns an {@code INT32} buffer that aliases the array. */
  static Buffer wrap(int[] array) {
    return new ArrayBuffer(array, array.length, ElementType.INT32);
  }

  /** Returns a {@code FLOAT16} buffer that aliases the array, which holds the elements' bits. */
  static Buffer wrap(short[] array) {
    return new ArrayBuffer(array, array.length, ElementType.FLOAT16);
  }

  /** Returns an {@code INT8} buffer that aliases the array. */
  static Buffer wrap(byte[] array) {
    return new ArrayBuffer(array, array.length, ElementType.INT8);
  }

  /** Returns the type of the elements. */
  ElementType type();

  /** Returns the number of elements. */
  long count();

  /**
   * Returns the address of the first element: a device pointer on NCCL, a host pointer on the CPU.
   * Launch kernels that use it on {@link Communicator#stream}.
   *
   * @throws UnsupportedOperationException if this wraps a Java array
   */
  long address();

  /**
   * Returns a view of {@code count} elements from {@code offset}. It is valid until this buffer's
   * memory is freed, and need not be closed itself.
   */
  Buffer slice(long offset, long count);

  /** Returns whether this and {@code other} share an element's memory. */
  boolean overlaps(Buffer other);

  /** Fills this buffer from another, which may be on the host or on this rank's device. */
  void copyFrom(Buffer source);

  /**
   * Fills this buffer from the remaining bytes of {@code source}, which are in native byte order.
   * Its position does not move.
   */
  void copyFrom(ByteBuffer source);

  default void copyFrom(double[] source) {
    copyFrom(ArrayBuffer.standingFor(this, source, source.length));
  }

  default void copyFrom(float[] source) {
    copyFrom(ArrayBuffer.standingFor(this, source, source.length));
  }

  default void copyFrom(long[] source) {
    copyFrom(ArrayBuffer.standingFor(this, source, source.length));
  }

  default void copyFrom(int[] source) {
    copyFrom(ArrayBuffer.standingFor(this, source, source.length));
  }

  default void copyFrom(short[] source) {
    copyFrom(ArrayBuffer.standingFor(this, source, source.length));
  }

  default void copyFrom(byte[] source) {
    copyFrom(ArrayBuffer.standingFor(this, source, source.length));
  }

  /** Fills another buffer from this one. */
  void copyTo(Buffer target);

  /**
   * Fills the remaining bytes of {@code target} from this buffer, in native byte order. Its
   * position does not move.
   */
  void copyTo(ByteBuffer target);

  default void copyTo(double[] target) {
    copyTo(ArrayBuffer.standingFor(this, target, target.length));
  }

  default void copyTo(float[] target) {
    copyTo(ArrayBuffer.standingFor(this, target, target.length));
  }

  default void copyTo(long[] target) {
    copyTo(ArrayBuffer.standingFor(this, target, target.length));
  }

  default void copyTo(int[] target) {
    copyTo(ArrayBuffer.standingFor(this, target, target.length));
  }

  default void copyTo(short[] target) {
    copyTo(ArrayBuffer.standingFor(this, target, target.length));
  }

  default void copyTo(byte[] target) {
    copyTo(ArrayBuffer.standingFor(this, target, target.length));
  }

  /** Returns a copy of a {@code FLOAT64} buffer. */
  default double[] toDoubleArray() {
    double[] copy = new double[ArrayBuffer.lengthFor(this)];
    copyTo(copy);
    return copy;
  }

  /** Returns a copy of a {@code FLOAT32} buffer. */
  default float[] toFloatArray() {
    float[] copy = new float[ArrayBuffer.lengthFor(this)];
    copyTo(copy);
    return copy;
  }

  /** Returns a copy of an {@code INT64} or {@code UINT64} buffer. */
  default long[] toLongArray() {
    long[] copy = new long[ArrayBuffer.lengthFor(this)];
    copyTo(copy);
    return copy;
  }

  /** Returns a copy of an {@code INT32} or {@code UINT32} buffer. */
  default int[] toIntArray() {
    int[] copy = new int[ArrayBuffer.lengthFor(this)];
    copyTo(copy);
    return copy;
  }

  /** Returns the bits of a {@code FLOAT16} or {@code BFLOAT16} buffer. */
  default short[] toShortArray() {
    short[] copy = new short[ArrayBuffer.lengthFor(this)];
    copyTo(copy);
    return copy;
  }

  /** Returns a copy of an {@code INT8} or {@code UINT8} buffer. */
  default byte[] toByteArray() {
    byte[] copy = new byte[ArrayBuffer.lengthFor(this)];
    copyTo(copy);
    return copy;
  }

  /**
   * Frees the memory, once the pending calls that use it have ended. A second call does nothing.
   */
  @Override
  void close();
}
