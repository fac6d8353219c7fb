package io.sparkcollectives.transport.tcp;

import io.sparkcollectives.memory.HostMemory;
import io.sparkcollectives.memory.Numbers;
import io.sparkcollectives.transport.Span;
import java.nio.ByteBuffer;

/** A span's elements, as {@link Numbers} reads and writes them. */
final class Elements {
  private Elements() {}

  static ByteBuffer bytes(Span span) {
    return HostMemory.window(span.address(), Math.toIntExact(span.bytes()));
  }

  static void write(Span span, double[] values) {
    ByteBuffer bytes = bytes(span);
    for (double value : values) {
      Numbers.put(bytes, span.type(), value);
    }
  }

  static double[] read(Span span) {
    ByteBuffer bytes = bytes(span);
    double[] values = new double[(int) span.count()];
    for (int i = 0; i < values.length; i++) {
      values[i] = Numbers.get(bytes, span.type());
    }
    return values;
  }
}
