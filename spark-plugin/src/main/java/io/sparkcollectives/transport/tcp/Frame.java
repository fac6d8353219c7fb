package io.sparkcollectives.transport.tcp;

import io.sparkcollectives.transport.Span;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * One message on a connection: a header, then the data. The receiver knows the header that it
 * expects and only compares, so no length from the wire is ever used.
 *
 * @param combine how received data is merged into what is there, or null to overwrite it
 */
record Frame(long tag, Span data, @Nullable Combiner combine, Runnable onEnd) {
  static final int HEADER_BYTES = 2 * Long.BYTES;

  void writeHeader(ByteBuffer header) {
    header.clear().putLong(tag).putLong(data.bytes()).flip();
  }

  boolean matches(ByteBuffer header) {
    return header.getLong(0) == tag && header.getLong(Long.BYTES) == data.bytes();
  }
}
