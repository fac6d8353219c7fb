package io.sparkcollectives.internal.ml;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.comm.ObjectCodec;
import io.sparkcollectives.internal.rpc.SparkObjectCodec;
import java.io.Serializable;

/** Results and checkpoints travel as bytes, so that users need not register them with Kryo. */
public final class JavaSerialization {
  private static final ObjectCodec CODEC =
      SparkObjectCodec.java(JavaSerialization.class.getClassLoader());

  private JavaSerialization() {}

  public static byte[] write(Serializable value) {
    return CODEC.encode(value);
  }

  public static <T> T read(byte[] bytes, Class<T> type) {
    return type.cast(requireNonNull(CODEC.decode(bytes)));
  }
}
