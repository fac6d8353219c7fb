package io.sparkcollectives.internal.shard;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.api.SparseColumn;
import io.sparkcollectives.api.Work;
import io.sparkcollectives.internal.columnar.ColumnNames;
import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.columnar.LengthRange;
import io.sparkcollectives.internal.columnar.RowIterators;
import io.sparkcollectives.internal.comm.GatherableShard;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.storage.RowBatchIterator;
import io.sparkcollectives.internal.storage.RowStore;
import io.sparkcollectives.internal.storage.RowStoreHolder;
import io.sparkcollectives.internal.storage.SpillFiles;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.PrimitiveIterator;
import java.util.Set;
import java.util.function.Supplier;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.CatalystTypeConverters;
import org.apache.spark.sql.types.StructType;

/** A rank's rows, as its code and the Dataset operators hold them. */
public final class RankShard implements GatherableShard, RowStoreHolder {
  private final RowStore store;

  private final Set<RankShard> openBatches = new HashSet<>();
  private final Deque<RankShard> finalBatches = new ArrayDeque<>();

  RankShard(RowStore store) {
    this.store = store;
  }

  /**
   * Reads a rank's input, and agrees with the other ranks on all that a shard must know of theirs.
   * All ranks call it, before their first collective call. The caller closes the result.
   */
  public static RankShard load(
      RankContext rank, StructType schema, Supplier<Iterator<InputBatch>> input, SpillFiles files) {
    RowStore.RankResources resources =
        new RowStore.RankResources(rank.arena(), files, rank::checkAlive);
    RowStore store = rank.load(() -> RowStore.of(resources, schema, input.get()));
    try {
      agreeOnLengths(rank, store.lengths());
      return new RankShard(store);
    } catch (RuntimeException | Error e) {
      store.close();
      throw e;
    }
  }

  private static void agreeOnLengths(RankContext rank, List<LengthRange> lengths) {
    if (!lengths.isEmpty()) {
      long[] own = lengths.stream().flatMapToLong(LengthRange::asMaxima).toArray();
      PrimitiveIterator.OfLong agreed = Arrays.stream(rank.agreeOnMax(own)).iterator();
      lengths.forEach(each -> each.addMaxima(agreed));
    }
  }

  @Override
  public RowStore store() {
    return store;
  }

  @Override
  public long rowCount() {
    return store.rowCount();
  }

  @Override
  public StructType schema() {
    return store.schema();
  }

  @Override
  public Iterator<Row> rows() {
    scala.Function1<Object, Object> toRow = CatalystTypeConverters.createToScalaConverter(schema());
    return RowIterators.map(store.rows(), row -> (Row) toRow.apply(row));
  }

  @Override
  public Buffer column(String name) {
    return store.column(ColumnNames.resolve(schema(), name));
  }

  @Override
  public SparseColumn sparseColumn(String name) {
    return store.sparseColumn(ColumnNames.resolve(schema(), name));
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
      RowBatchIterator source = new RowBatchIterator(store, maxBytes);
      return RowIterators.map(
          source,
          rows -> {
            if (!last.isEmpty()) {
              openBatches.remove(last.peek());
              last.pop().close();
            }
            RankShard batch = new RankShard(store.part(rows));
            last.push(batch);
            openBatches.add(batch);
            if (!source.hasNext()) {
              finalBatches.add(batch);
            }
            return batch;
          });
    };
  }

  @Override
  public Work<Shard> startAllGather(Communicator comm) {
    return new AllGatherRows(comm, this).start();
  }

  @Override
  public void close() {
    openBatches.forEach(RankShard::close);
    openBatches.clear();
    store.close();
  }
}
