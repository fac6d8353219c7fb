package io.sparkcollectives.columns;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.columns.NumericColumn.Shape;
import io.sparkcollectives.memory.Arena;
import io.sparkcollectives.memory.NativeBuffer;
import java.util.Collections;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructType;

/** The rows of one shard, and the dense columns that have been made of them on the device. */
public final class RowStore implements AutoCloseable {
  /**
   * What all stores of one rank share.
   *
   * @param checkAlive throws if a long loop should end
   * @param asLoading runs work that loading has put off, during which the rank is not late
   */
  public record Home(
      Arena arena, SpillFiles files, Runnable checkAlive, Consumer<Runnable> asLoading) {}

  /** What nobody has asked for takes at most one part in so many of the free memory. */
  private static final int AMPLE_ROOM = 16;

  private final Home home;
  private final StructType schema;

  /** The first rows, until someone wants them as rows. They are then a spool before the other. */
  private final HeldChunks held;

  private final RowSpool spool;
  private List<RowSpool> spools;
  private long rowCount;
  private final Map<Integer, ColumnProfile> profiles = new LinkedHashMap<>();
  private final Map<Integer, NativeBuffer> onDevice = new HashMap<>();

  private RowStore(Home home, StructType schema, IntFunction<Lengths> lengths) {
    this.home = home;
    this.schema = schema;
    this.held = new HeldChunks(home.files());
    this.spool = new RowSpool(home.files());
    this.spools = List.of(spool);
    for (int i = 0; i < schema.length(); i++) {
      NumericColumn.find(schema, i)
          .ifPresent(
              column ->
                  profiles.put(
                      column.ordinal(),
                      new ColumnProfile(column, lengths.apply(column.ordinal()))));
    }
  }

  /** Takes rows in. The caller closes the result. */
  public static RowStore of(Home home, StructType schema, Iterator<Chunk> chunks) {
    return new RowStore(home, schema, ordinal -> new Lengths()).fill(chunks);
  }

  /** Returns a store of some of this one's rows, whose columns are as wide as they are here. */
  public RowStore part(Iterator<? extends InternalRow> rows) {
    return new RowStore(home, schema, ordinal -> profile(ordinal).lengths())
        .fill(Chunk.ofRows(rows));
  }

  private RowStore fill(Iterator<Chunk> chunks) {
    ColumnProfile[] columns = profiles.values().toArray(ColumnProfile[]::new);
    try {
      Iterator<InternalRow> notHeld =
          RowStreams.flatMap(chunks, chunk -> holdOrOpen(chunk, columns));
      for (Iterator<UnsafeRow> unsafe = RowStreams.unsafe(notHeld, schema); unsafe.hasNext(); ) {
        home.checkAlive().run();
        UnsafeRow row = unsafe.next();
        for (ColumnProfile column : columns) {
          column.add(row);
        }
        spool.add(row);
      }
      spool.flush();
      rowCount = spool.rowCount() + held.all().stream().mapToLong(HeldChunk::rowCount).sum();
      return this;
    } catch (Throwable e) {
      close();
      throw e;
    }
  }

  /** Returns the rows of a chunk that cannot be held. After the first such, none is. */
  private Iterator<? extends InternalRow> holdOrOpen(Chunk chunk, ColumnProfile[] columns) {
    home.checkAlive().run();
    Optional<HeldChunk> whole = spool.rowCount() == 0 ? held.add(chunk) : Optional.empty();
    whole.ifPresent(rows -> Stream.of(columns).forEach(rows::describeTo));
    return whole.isPresent() ? Collections.emptyIterator() : chunk.rows();
  }

  public Home home() {
    return home;
  }

  public StructType schema() {
    return schema;
  }

  public long rowCount() {
    return rowCount;
  }

  /** Returns the size of the rows, as Spark holds them. */
  public long bytes() {
    return spools().stream().mapToLong(RowSpool::bytes).sum();
  }

  /** Returns the rows, which stay valid. */
  public Iterator<UnsafeRow> rows() {
    return rowsOf(spools());
  }

  private Iterator<UnsafeRow> rowsOf(List<RowSpool> parts) {
    return parts.size() == 1
        ? parts.get(0).rows(schema.length(), home.checkAlive())
        : RowStreams.flatMap(parts.iterator(), part -> rowsOf(List.of(part)));
  }

  /** Returns all rows in pages. If making those fails, it can be tried again. */
  synchronized List<RowSpool> spools() {
    spool.checkOpen();
    if (!held.all().isEmpty()) {
      home.asLoading().accept(this::pageHeldChunks);
    }
    return spools;
  }

  private void pageHeldChunks() {
    held.yieldHeap();
    RowSpool first = new RowSpool(home.files());
    try {
      RowStreams.unsafe(
              RowStreams.<HeldChunk, InternalRow>flatMap(heldChunks(), Chunk::rows), schema)
          .forEachRemaining(first::add);
      first.flush();
    } catch (RuntimeException | Error e) {
      first.close();
      throw e;
    }
    spools = List.of(first, spool);
    held.close();
  }

  private Iterator<HeldChunk> heldChunks() {
    return RowStreams.map(
        held.all().iterator(),
        chunk -> {
          home.checkAlive().run();
          return chunk;
        });
  }

  /** Returns the row lengths of each numeric array or vector column, to widen by other ranks'. */
  public List<Lengths> lengths() {
    return profiles.values().stream()
        .filter(profile -> profile.column().shape() != Shape.SCALAR)
        .map(ColumnProfile::lengths)
        .toList();
  }

  public int width(int ordinal) {
    return profile(ordinal).width();
  }

  /** Returns whether {@link #column} can give a column. */
  public boolean isDense(int ordinal) {
    ColumnProfile profile = profiles.get(ordinal);
    return profile != null && profile.isDense();
  }

  /** Returns a read-only view of a column on the device, where it stays until this is closed. */
  public NativeBuffer column(int ordinal) {
    spool.checkOpen();
    if (!onDevice.containsKey(ordinal)) {
      upload(ordinal);
    }
    return requireNonNull(onDevice.get(ordinal)).readOnlyView();
  }

  private void upload(int ordinal) {
    ColumnProfile profile = profile(ordinal);
    Optional<String> obstacle = profile.obstacle();
    if (obstacle.isPresent()) {
      throw new IllegalArgumentException(
          "Column '%s' cannot be a buffer, because it holds %s"
              .formatted(profile.column().name(), obstacle.get()));
    }
    long count = Math.multiplyExact(rowCount(), profile.width());
    List<NumericColumn> columns = withLikelyNext(profile.column());
    Iterator<HeldChunk> chunks;
    Iterator<UnsafeRow> laterRows;
    // Another thread may be turning the one into the other.
    synchronized (this) {
      chunks = heldChunks();
      laterRows = rowsOf(spools);
    }
    List<NativeBuffer> buffers = ColumnUpload.run(home.arena(), columns, count, chunks, laterRows);
    for (int i = 0; i < columns.size(); i++) {
      home.arena().keep(buffers.get(i));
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
    long ample = home.arena().available() / AMPLE_ROOM / Math.max(1, rowCount() * Long.BYTES);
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
    held.close();
    spools.forEach(RowSpool::close);
    onDevice.values().forEach(NativeBuffer::close);
    onDevice.clear();
  }
}
