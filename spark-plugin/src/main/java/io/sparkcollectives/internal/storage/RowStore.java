package io.sparkcollectives.internal.storage;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.SparseColumn;
import io.sparkcollectives.internal.columnar.BatchCodec;
import io.sparkcollectives.internal.columnar.ColumnProfile;
import io.sparkcollectives.internal.columnar.ColumnUpload;
import io.sparkcollectives.internal.columnar.CsrColumn;
import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.columnar.LengthRange;
import io.sparkcollectives.internal.columnar.MlVectors;
import io.sparkcollectives.internal.columnar.NumericColumn;
import io.sparkcollectives.internal.columnar.NumericColumn.Shape;
import io.sparkcollectives.internal.columnar.RetainedBatch;
import io.sparkcollectives.internal.columnar.RowIterators;
import io.sparkcollectives.internal.memory.Arena;
import io.sparkcollectives.internal.memory.NativeBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.IntFunction;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/** The rows of one shard, and the dense columns that have been made of them on the device. */
public final class RowStore implements AutoCloseable {
  /**
   * What all stores of one rank share.
   *
   * @param checkAlive throws if a long loop should end
   */
  public record RankResources(Arena arena, SpillFiles files, Runnable checkAlive) {}

  /** What nobody has asked for takes at most one part in so many of the free memory. */
  private static final int AMPLE_ROOM = 16;

  private final RankResources resources;
  private final StructType schema;

  private final SpillableBatches stored;
  private final Map<Integer, ColumnProfile> profiles = new LinkedHashMap<>();
  private final Map<Integer, NativeBuffer> onDevice = new HashMap<>();

  private final Map<Integer, CsrColumn> sparseOnDevice = new HashMap<>();

  private RowStore(RankResources resources, StructType schema, IntFunction<LengthRange> lengths) {
    this.resources = resources;
    this.schema = schema;
    this.stored = new SpillableBatches(resources.files(), schema);
    for (NumericColumn column : NumericColumn.allOf(schema)) {
      profiles.put(column.ordinal(), new ColumnProfile(column, lengths.apply(column.ordinal())));
    }
  }

  /** Takes rows in. The caller closes the result. */
  public static RowStore of(
      RankResources resources, StructType schema, Iterator<InputBatch> batches) {
    return new RowStore(resources, schema, ordinal -> new LengthRange()).fill(batches);
  }

  /** Returns a store of some of this one's rows, whose columns are as wide as they are here. */
  public RowStore part(Iterator<? extends InternalRow> rows) {
    return new RowStore(resources, schema, ordinal -> profile(ordinal).lengths())
        .fill(InputBatch.ofRows(rows));
  }

  private RowStore fill(Iterator<InputBatch> batches) {
    BatchCodec codec = new BatchCodec(schema);
    // Rows have nothing to tell of a number that cannot be null.
    List<ColumnProfile> varying = new ArrayList<>(profiles.values());
    varying.removeIf(
        each ->
            each.column().shape() == Shape.SCALAR
                && !schema.apply(each.column().ordinal()).nullable());
    try {
      Iterator<RetainedBatch> retained =
          RowIterators.flatMap(
              batches, batch -> codec.retain(batch.checking(resources.checkAlive())));
      while (retained.hasNext()) {
        resources.checkAlive().run();
        RetainedBatch batch = retained.next();
        varying.forEach(batch::describeTo);
        stored.add(batch);
      }
      return this;
    } catch (Throwable e) {
      close();
      throw e;
    }
  }

  public RankResources resources() {
    return resources;
  }

  public StructType schema() {
    return schema;
  }

  public long rowCount() {
    return stored.rowCount();
  }

  /** Returns the size of the rows, in the form in which they came. */
  public long bytes() {
    return stored.bytes();
  }

  public Iterator<RetainedBatch> batches() {
    return batchesFrom(0);
  }

  /** Leaves out the first batches, which are not read back. */
  public Iterator<RetainedBatch> batchesFrom(int first) {
    return stored.read(first, resources.checkAlive());
  }

  /** Returns all rows as encoded batches, which are the same each time. */
  public Iterator<byte[]> encoded() {
    return RowIterators.flatMap(batches(), new BatchCodec(schema)::encode);
  }

  /** Returns the rows, which stay valid. */
  public Iterator<UnsafeRow> rows() {
    return RowIterators.map(
        RowIterators.<RetainedBatch, UnsafeRow>flatMap(
            batches(), new BatchCodec(schema)::lastingRows),
        row -> {
          stored.checkOpen();
          return row;
        });
  }

  /** Returns the row lengths of each numeric array or vector column, to widen by other ranks'. */
  public List<LengthRange> lengths() {
    return profiles.values().stream()
        .filter(profile -> profile.column().shape() != Shape.SCALAR)
        .map(ColumnProfile::lengths)
        .toList();
  }

  public int width(int ordinal) {
    return profile(ordinal).width();
  }

  /** Returns whether {@link #column} can give a column as it is stored. */
  public boolean isDense(int ordinal) {
    ColumnProfile profile = profiles.get(ordinal);
    return profile != null && profile.isDense();
  }

  /** Returns a read-only view of a column on the device, where it stays until this is closed. */
  public NativeBuffer column(int ordinal) {
    stored.checkOpen();
    if (!onDevice.containsKey(ordinal)) {
      upload(ordinal);
    }
    return requireNonNull(onDevice.get(ordinal)).readOnlyView();
  }

  /** Returns a column of vectors on the device, where it stays until this is closed. */
  public SparseColumn sparseColumn(int ordinal) {
    stored.checkOpen();
    StructField field = schema.apply(ordinal);
    if (!MlVectors.isVector(field.dataType())) {
      throw new IllegalArgumentException(
          "A sparse column needs MLlib vectors, but column '%s' is %s. Use array_to_vector first."
              .formatted(field.name(), field.dataType().simpleString()));
    }
    return sparseOnDevice.computeIfAbsent(
        ordinal,
        unused -> new CsrColumn(resources.arena(), usable(ordinal), rowCount(), this::rows));
  }

  /** Returns the type of {@link #column}, or throws what that would. */
  public ElementType typeOf(int ordinal) {
    return ColumnUpload.elementType(usable(ordinal).column().kind());
  }

  /** Writes what {@link #column} would give to other memory, and keeps no copy. */
  public void copyColumn(int ordinal, Buffer target) {
    stored.checkOpen();
    ColumnUpload.runInto(
        resources.arena(), List.of(usable(ordinal).column()), List.of(target), batches());
  }

  private ColumnProfile usable(int ordinal) {
    ColumnProfile profile = profile(ordinal);
    Optional<String> obstacle = profile.obstacle();
    if (obstacle.isPresent()) {
      throw new IllegalArgumentException(
          "Column '%s' cannot be a buffer, because it holds %s"
              .formatted(profile.column().name(), obstacle.get()));
    }
    return profile;
  }

  private void upload(int ordinal) {
    ColumnProfile profile = usable(ordinal);
    long count = Math.multiplyExact(rowCount(), profile.width());
    List<NumericColumn> columns = withLikelyNext(profile.column());
    List<NativeBuffer> buffers = ColumnUpload.run(resources.arena(), columns, count, batches());
    for (int i = 0; i < columns.size(); i++) {
      resources.arena().keep(buffers.get(i));
      onDevice.put(columns.get(i).ordinal(), buffers.get(i));
    }
  }

  /**
   * Each upload reads all rows. A scalar column therefore takes along as many of the next ones as
   * are on the device already, if there is ample room, so that a thousand cost ten passes.
   */
  private List<NumericColumn> withLikelyNext(NumericColumn wanted) {
    if (wanted.shape() != Shape.SCALAR || onDevice.size() < 2) {
      return List.of(wanted);
    }
    long ample = resources.arena().available() / AMPLE_ROOM / Math.max(1, rowCount() * Long.BYTES);
    Stream<NumericColumn> next =
        profiles.values().stream()
            .filter(ColumnProfile::isDense)
            .map(ColumnProfile::column)
            .filter(column -> column.shape() == Shape.SCALAR && column.ordinal() > wanted.ordinal())
            .filter(column -> !onDevice.containsKey(column.ordinal()))
            .limit(Math.max(0, Math.min(onDevice.size(), ample)));
    return Stream.concat(Stream.of(wanted), next).toList();
  }

  private ColumnProfile profile(int ordinal) {
    NumericColumn.require(schema, ordinal, "A shard's buffer");
    return requireNonNull(profiles.get(ordinal));
  }

  @Override
  public void close() {
    stored.close();
    onDevice.values().forEach(NativeBuffer::close);
    onDevice.clear();
    sparseOnDevice.values().forEach(CsrColumn::close);
    sparseOnDevice.clear();
  }
}
