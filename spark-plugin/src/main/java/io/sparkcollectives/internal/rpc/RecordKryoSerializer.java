package io.sparkcollectives.internal.rpc;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.serializers.JavaSerializer;
import org.apache.spark.SparkConf;
import org.apache.spark.serializer.KryoSerializer;
import org.jspecify.annotations.Nullable;

/** Spark's Kryo, which cannot write Java's records, with Java's serialization for those. */
final class RecordKryoSerializer extends KryoSerializer {
  private static final long serialVersionUID = 1L;

  /** It is kept because it pools its Kryos, which are slow to make. */
  private static @Nullable RecordKryoSerializer latest;

  /** Has the user's registrations, and the executor's class loader. */
  private final KryoSerializer configured;

  private RecordKryoSerializer(KryoSerializer configured, SparkConf conf) {
    super(conf);
    this.configured = configured;
  }

  @SuppressWarnings("ReferenceEquality")
  static synchronized RecordKryoSerializer over(KryoSerializer configured, SparkConf conf) {
    if (latest == null || latest.configured != configured) {
      latest = new RecordKryoSerializer(configured, conf);
    }
    return latest;
  }

  @Override
  public Kryo newKryo() {
    Kryo kryo = configured.newKryo();
    kryo.addDefaultSerializer(Record.class, JavaSerializer.class);
    return kryo;
  }
}
