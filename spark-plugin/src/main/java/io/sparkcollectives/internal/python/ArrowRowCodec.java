package io.sparkcollectives.internal.python;

import io.sparkcollectives.internal.columnar.ArrowVectors;
import io.sparkcollectives.internal.columnar.DenseBatch;
import io.sparkcollectives.internal.columnar.InputBatch;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Method;
import java.nio.channels.Channels;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VectorLoader;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.VectorUnloader;
import org.apache.arrow.vector.ipc.ReadChannel;
import org.apache.arrow.vector.ipc.WriteChannel;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;
import org.apache.arrow.vector.ipc.message.MessageSerializer;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.execution.arrow.ArrowWriter;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.UserDefinedType;
import org.apache.spark.sql.types.YearMonthIntervalType;
import org.apache.spark.sql.util.ArrowUtils;
import org.apache.spark.sql.vectorized.ArrowColumnVector;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.jspecify.annotations.Nullable;

/** Converts rows of one schema to and from Arrow's IPC messages, with Spark's own type mapping. */
public final class ArrowRowCodec {
  /** Python finds user-defined types and variants in Spark's schema, which is under this key. */
  private static final String SPARK_SCHEMA = "spark.schema";

  private final StructType declared;
  private final StructType schema;
  private final Schema arrowSchema;
  private @Nullable UnsafeProjection toUnsafe;

  public ArrowRowCodec(StructType schema, String timeZone) {
    this.declared = schema;
    this.schema = (StructType) storedAs(schema);
    this.arrowSchema =
        new Schema(toArrow(this.schema, timeZone).getFields(), Map.of(SPARK_SCHEMA, schema.json()));
  }

  /**
   * Returns a type that has the same bytes in a row, and that Arrow's readers on both sides know.
   * pyarrow has no arrays of year-month intervals.
   */
  private static DataType storedAs(DataType type) {
    if (type instanceof UserDefinedType<?> user) {
      return storedAs(user.sqlType());
    } else if (type instanceof ArrayType array) {
      return new ArrayType(storedAs(array.elementType()), array.containsNull());
    } else if (type instanceof MapType map) {
      return new MapType(
          storedAs(map.keyType()), storedAs(map.valueType()), map.valueContainsNull());
    } else if (type instanceof StructType struct) {
      return new StructType(
          Stream.of(struct.fields())
              .map(
                  f ->
                      new StructField(f.name(), storedAs(f.dataType()), f.nullable(), f.metadata()))
              .toArray(StructField[]::new));
    }
    return type instanceof YearMonthIntervalType ? DataTypes.IntegerType : type;
  }

  /** Spark's versions differ in the flags after the time zone, all of which are to be off. */
  private static Schema toArrow(StructType schema, String timeZone) {
    Method method =
        Stream.of(ArrowUtils.class.getMethods())
            .filter(candidate -> candidate.getName().equals("toArrowSchema"))
            .max(Comparator.comparingInt(Method::getParameterCount))
            .orElseThrow();
    Object[] arguments = new Object[method.getParameterCount()];
    Arrays.fill(arguments, false);
    arguments[0] = schema;
    arguments[1] = timeZone;
    try {
      return (Schema) method.invoke(null, arguments);
    } catch (ReflectiveOperationException e) {
      throw new IllegalArgumentException(
          "Arrow cannot hold %s, so Python cannot either: %s Cast the column to another type."
              .formatted(
                  schema.simpleString(), Objects.requireNonNullElse(e.getCause(), e).getMessage()),
          e);
    }
  }

  public byte[] schemaMessage() {
    return written(channel -> MessageSerializer.serialize(channel, arrowSchema));
  }

  byte[] encode(Iterator<? extends InternalRow> rows) {
    try (BufferAllocator allocator = newAllocator();
        VectorSchemaRoot root = VectorSchemaRoot.create(arrowSchema, allocator)) {
      ArrowWriter writer = ArrowWriter.create(root);
      rows.forEachRemaining(writer::write);
      writer.finish();
      try (ArrowRecordBatch batch = new VectorUnloader(root).getRecordBatch();
          ArrowRecordBatch padded = withoutEmptyBuffers(batch, allocator)) {
        return written(channel -> MessageSerializer.serialize(channel, padded));
      }
    }
  }

  /**
   * A list with no values must still have one offset. Arrow's Java library writes none, and pyarrow
   * crashes on reading it. Any other buffer may be longer than it needs to be.
   */
  private static ArrowRecordBatch withoutEmptyBuffers(
      ArrowRecordBatch batch, BufferAllocator allocator) {
    try (ArrowBuf zeros = allocator.buffer(Long.BYTES)) {
      zeros.writeLong(0);
      return new ArrowRecordBatch(
          batch.getLength(),
          batch.getNodes(),
          batch.getBuffers().stream()
              .map(each -> each.readableBytes() == 0 ? zeros : each)
              .toList());
    }
  }

  /** Returns a copy of a record batch, so that no native memory outlives the call. */
  public InputBatch decode(byte[] message) {
    try (BufferAllocator allocator = newAllocator();
        VectorSchemaRoot root = VectorSchemaRoot.create(arrowSchema, allocator);
        ReadChannel channel =
            new ReadChannel(Channels.newChannel(new ByteArrayInputStream(message)));
        ArrowRecordBatch batch = MessageSerializer.deserializeRecordBatch(channel, allocator)) {
      new VectorLoader(root).load(batch);
      Optional<DenseBatch> dense = ArrowVectors.copyOf(declared, root);
      return dense.isPresent() ? dense.get() : copyRows(root);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private InputBatch copyRows(VectorSchemaRoot root) {
    UnsafeProjection projection = toUnsafe == null ? UnsafeProjection.create(schema) : toUnsafe;
    toUnsafe = projection;
    ColumnVector[] columns =
        root.getFieldVectors().stream().map(ArrowColumnVector::new).toArray(ColumnVector[]::new);
    List<InternalRow> rows = new ArrayList<>(root.getRowCount());
    new ColumnarBatch(columns, root.getRowCount())
        .rowIterator()
        .forEachRemaining(row -> rows.add(projection.apply(row).copy()));
    return new InputBatch.RowStream(rows.iterator());
  }

  private static BufferAllocator newAllocator() {
    return ArrowUtils.rootAllocator().newChildAllocator("collectives", 0, Long.MAX_VALUE);
  }

  private interface Writing {
    void to(WriteChannel channel) throws IOException;
  }

  private static byte[] written(Writing writing) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (WriteChannel channel = new WriteChannel(Channels.newChannel(bytes))) {
      writing.to(channel);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return bytes.toByteArray();
  }
}
