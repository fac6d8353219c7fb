package io.sparkcollectives.internal.rpc;

import io.sparkcollectives.internal.comm.ObjectCodec;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.serializer.DeserializationStream;
import org.apache.spark.serializer.JavaSerializer;
import org.apache.spark.serializer.KryoSerializer;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.serializer.Serializer;
import org.jspecify.annotations.Nullable;
import scala.reflect.ClassTag;

/** Serializes objects as Spark does. */
public record SparkObjectCodec(Serializer serializer, ClassLoader classes) implements ObjectCodec {
  private static final ClassTag<Object> ANY = scala.reflect.ClassTag$.MODULE$.apply(Object.class);

  /** Returns Spark's default, which needs no running Spark. */
  public static SparkObjectCodec java(ClassLoader classes) {
    return new SparkObjectCodec(new JavaSerializer(new SparkConf(false)), classes);
  }

  /** Returns the application's serializer, for users' values. */
  public static Serializer applicationSerializer() {
    SparkEnv env = SparkEnv.get();
    return env.serializer().getClass() == KryoSerializer.class
        ? RecordKryoSerializer.over((KryoSerializer) env.serializer(), env.conf())
        : env.serializer();
  }

  @Override
  public String name() {
    return (serializer instanceof RecordKryoSerializer
            ? KryoSerializer.class
            : serializer.getClass())
        .getName();
  }

  @Override
  public void write(@Nullable Object value, OutputStream out) {
    try (SerializationStream objects = serializer.newInstance().serializeStream(out)) {
      objects.writeObject(value, ANY);
    } catch (Exception e) {
      throw new IllegalArgumentException(
          "This value cannot be stored, because Spark cannot serialize it: " + e, e);
    }
  }

  /** Classes come from the thread's context. */
  @Override
  public @Nullable Object read(InputStream in) {
    try (DeserializationStream objects = serializer.newInstance().deserializeStream(in)) {
      return objects.readObject(ANY);
    }
  }

  @Override
  public byte[] encode(@Nullable Object value) {
    ByteBuffer encoded;
    try {
      encoded = serializer.newInstance().serialize(value, ANY);
    } catch (Exception e) {
      throw new IllegalArgumentException(
          "This value cannot be sent, because Spark cannot serialize it: " + e, e);
    }
    byte[] bytes = new byte[encoded.remaining()];
    encoded.get(bytes);
    return bytes;
  }

  @Override
  public Object decode(byte[] bytes) {
    return serializer.newInstance().deserialize(ByteBuffer.wrap(bytes), classes, ANY);
  }
}
