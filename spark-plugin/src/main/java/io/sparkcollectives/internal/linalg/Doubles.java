package io.sparkcollectives.internal.linalg;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.internal.memory.Device;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Numbers where a {@link Blas} computes: in the GPU's memory, or on the CPU backend in a Java
 * array, since Spark's BLAS takes nothing else. Whoever allocates one closes it.
 */
public final class Doubles implements AutoCloseable {
  private final Buffer buffer;
  private final @Nullable Device gpu;
  private final double @Nullable [] array;
  private final int offset;

  private Doubles(Buffer buffer, @Nullable Device gpu, double @Nullable [] array, int offset) {
    this.buffer = buffer;
    this.gpu = gpu;
    this.array = array;
    this.offset = offset;
  }

  static Doubles onHeap(double[] array) {
    return new Doubles(Buffer.wrap(array), null, array, 0);
  }

  static Doubles onGpu(Buffer buffer, Device gpu) {
    return new Doubles(buffer, gpu, null, 0);
  }

  public int length() {
    return (int) buffer.count();
  }

  /** Returns a view, which need not be closed. */
  public Doubles slice(int from, int length) {
    Objects.checkFromIndexSize(from, length, length());
    return new Doubles(buffer.slice(from, length), gpu, array, offset + from);
  }

  /** Returns the same memory, for a collective call. */
  public Buffer buffer() {
    return buffer;
  }

  /** Returns the array in which the numbers begin at {@link #offset}. Only the CPU has one. */
  public double[] array() {
    return requireNonNull(array, "These numbers are on a GPU.");
  }

  public int offset() {
    return offset;
  }

  /** Sets all to zero. On a GPU it does not wait. */
  public void clear() {
    if (gpu != null) {
      gpu.zero(buffer.address(), buffer.count() * Double.BYTES);
    } else {
      Arrays.fill(array(), offset, offset + length(), 0);
    }
  }

  /** Copies as many numbers in, after earlier work on the device. */
  public void set(double[] values) {
    buffer.copyFrom(values);
  }

  /** Copies the numbers out, after earlier work on the device. */
  public double[] toArray() {
    return buffer.toDoubleArray();
  }

  @Override
  public void close() {
    buffer.close();
  }

  @Override
  public String toString() {
    return length() + " doubles";
  }
}
