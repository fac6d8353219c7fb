package io.sparkcollectives.rank;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.CollectiveException;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.api.Work;
import io.sparkcollectives.columns.Chunk;
import io.sparkcollectives.columns.ColumnNames;
import io.sparkcollectives.columns.Lengths;
import io.sparkcollectives.columns.RowBatches;
import io.sparkcollectives.columns.RowBytes;
import io.sparkcollectives.columns.RowFormat;
import io.sparkcollectives.columns.RowStore;
import io.sparkcollectives.columns.RowStreams;
import io.sparkcollectives.columns.SpillFiles;
import io.sparkcollectives.columns.StoredRows;
import io.sparkcollectives.cudf.CudfSupport;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.PrimitiveIterator;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.LongStream;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.CatalystTypeConverters;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** A rank's rows, as its code and the Dataset operators hold them. */
public final class RankShard implements Shard, StoredRows {
  private final RowStore store;

  /** The form in which this shard's rows travel, on which all ranks have agreed. */
  private final RowFormat format;

  private final Set<RankShard> openBatches = new HashSet<>();
  private final Deque<RankShard> finalBatches = new ArrayDeque<>();

  RankShard(RowStore store, RowFormat format) {
    this.store = store;
    this.format = format;
  }

  /**
   * Reads a rank's input, and agrees with the other ranks on all that a shard must know of theirs.
   * All ranks call it, before their first collective call. The caller closes the result.
   */
  public static RankShard load(
      RankContext rank, StructType schema, Supplier<Iterator<Chunk>> input, SpillFiles files) {
    RowStore.Home home =
        new RowStore.Home(rank.arena(), files, rank::checkAlive, work -> loadLater(rank, work));
    RowStore store = rank.load(() -> RowStore.of(home, schema, input.get()));
    try {
      return new RankShard(store, agree(rank, store));
    } catch (RuntimeException | Error e) {
      store.close();
      throw e;
    }
  }

  /** This may be within a step, which the group's own error must leave as it does any call. */
  private static void loadLater(RankContext rank, Runnable work) {
    Optional<CollectiveException> setback =
        rank.load(
            () -> {
              try {
                work.run();
                return Optional.empty();
              } catch (CollectiveException e) {
                return Optional.of(e);
              }
            });
    if (setback.isPresent()) {
      throw setback.get();
    }
  }

  /** Widens the store's row lengths by the other ranks', and returns a form that all can read. */
  private static RowFormat agree(RankContext rank, RowStore store) {
    List<Lengths> lengths = store.lengths();
    if (lengths.isEmpty() && rank.arena().device().isHost()) {
      return new RowBytes();
    }
    long lacksCudf = CudfSupport.isAvailable(rank.arena()) ? 0 : 1;
    long[] own =
        LongStream.concat(
                lengths.stream().flatMapToLong(Lengths::asMaxima), LongStream.of(lacksCudf))
            .toArray();
    PrimitiveIterator.OfLong agreed = Arrays.stream(rank.agreeOnMax(own)).iterator();
    lengths.forEach(each -> each.addMaxima(agreed));
    return agreed.nextLong() == 0
        ? CudfSupport.packedTables(store.schema()).orElseGet(RowBytes::new)
        : new RowBytes();
  }

  @Override
  public RowStore store() {
    return store;
  }

  RowFormat format() {
    return format;
  }

  @Override
  public long rowCount() {
    return store.rowCount();
  }

  @Override
  public StructType schema() {
    return store.schema();
  }

  /** Returns the rows from the first, as {@link UnsafeRow}s that stay valid. */
  public Iterator<InternalRow> internalRows() {
    return RowStreams.map(store.rows(), row -> row);
  }

  @Override
  public Iterator<Row> rows() {
    scala.Function1<Object, Object> toRow = CatalystTypeConverters.createToScalaConverter(schema());
    return RowStreams.map(store.rows(), row -> (Row) toRow.apply(row));
  }

  @Override
  public Buffer column(String name) {
    return store.column(ColumnNames.resolve(schema(), name));
  }

  @Override
  public int width(String name) {
    return store.width(ColumnNames.resolve(schema(), name));
  }

  @Override
  public Iterable<Shard> batches(long maxBytes) {
    if (maxBytes < 1) {
      throw new IllegalArgumentException("maxBytes must be positive, but is " + maxBytes + ".");
    }
    return () -> {
      // Or each epoch of a training loop would leave a batch behind.
      openBatches.removeAll(finalBatches);
      finalBatches.forEach(RankShard::close);
      finalBatches.clear();
      Deque<RankShard> last = new ArrayDeque<>();
      RowBatches source = new RowBatches(store, maxBytes);
      return RowStreams.map(
          source,
          rows -> {
            if (!last.isEmpty()) {
              openBatches.remove(last.peek());
              last.pop().close();
            }
            RankShard batch = new RankShard(store.part(rows), format);
            last.push(batch);
            openBatches.add(batch);
            if (!source.hasNext()) {
              finalBatches.add(batch);
            }
            return batch;
          });
    };
  }

  /** Starts {@link Communicator#allGather(Shard)}, which is one call on {@code comm}. */
  Work<Shard> startAllGather(Communicator comm) {
    return new AllGatherRows(comm, this).start();
  }

  @Override
  public void close() {
    openBatches.forEach(RankShard::close);
    openBatches.clear();
    store.close();
  }
}
