package io.sparkcollectives.transport.tcp;

import io.sparkcollectives.memory.HostMemory;
import io.sparkcollectives.transport.Span;
import java.nio.ByteBuffer;

/** Elements of any type as doubles, which hold small whole numbers exactly. */
final class Elements {
  private Elements() {}

  static ByteBuffer bytes(Span span) {
    return HostMemory.window(span.address(), Math.toIntExact(span.bytes()));
  }

  static void write(Span span, double[] values) {
    ByteBuffer bytes = bytes(span);
    for (double value : values) {
      switch (span.type()) {
        case INT8, UINT8 -> bytes.put((byte) value);
        case INT32, UINT32 -> bytes.putInt((int) value);
        case INT64, UINT64 -> bytes.putLong((long) value);
        case FLOAT16 -> bytes.putShort(Halves.toFloat16((float) value));
        case BFLOAT16 -> bytes.putShort(Halves.toBfloat16((float) value));
        case FLOAT32 -> bytes.putFloat((float) value);
        case FLOAT64 -> bytes.putDouble(value);
      }
    }
  }

  /** Reads unsigned types as signed, so their greatest value is -1. */
  static double[] read(Span span) {
    ByteBuffer bytes = bytes(span);
    double[] values = new double[(int) span.count()];
    for (int i = 0; i < values.length; i++) {
      values[i] =
          switch (span.type()) {
            case INT8, UINT8 -> bytes.get();
            case INT32, UINT32 -> bytes.getInt();
            case INT64, UINT64 -> (double) bytes.getLong();
            case FLOAT16 -> Halves.fromFloat16(bytes.getShort());
            case BFLOAT16 -> Halves.fromBfloat16(bytes.getShort());
            case FLOAT32 -> bytes.getFloat();
            case FLOAT64 -> bytes.getDouble();
          };
    }
    return values;
  }
}
