package io.sparkcollectives.internal.comm;

import java.io.InputStream;
import java.io.OutputStream;
import org.jspecify.annotations.Nullable;

/** Turns the values of the object calls into bytes and back. */
public interface ObjectCodec {
  /** Returns what a stored value says it was written with. */
  String name();

  void write(@Nullable Object value, OutputStream out);

  @Nullable Object read(InputStream in);

  byte[] encode(@Nullable Object value);

  /** Decodes only what an authenticated rank of the same group has sent. */
  @Nullable Object decode(byte[] bytes);
}
