package io.sparkcollectives.bridge;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.Parts;
import java.nio.ByteBuffer;
import java.util.function.Consumer;

/** A result that waits until Python has made an array for it. */
record Value(ElementType type, long count, Consumer<Buffer> copier, Runnable closer)
    implements AutoCloseable {
  static Value of(Buffer buffer) {
    return new Value(buffer.type(), buffer.count(), buffer::copyTo, buffer::close);
  }

  static Value of(Parts parts) {
    Buffer all = parts.buffer();
    return new Value(all.type(), all.count(), all::copyTo, parts::close);
  }

  static Value of(byte[] bytes) {
    return new Value(
        ElementType.UINT8,
        bytes.length,
        target -> target.copyFrom(ByteBuffer.wrap(bytes)),
        () -> {});
  }

  @Override
  public void close() {
    closer.run();
  }
}
