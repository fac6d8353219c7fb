package io.sparkcollectives.internal.python;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.sparkcollectives.api.Shard;
import io.sparkcollectives.api.SparseColumn;
import io.sparkcollectives.internal.columnar.ColumnNames;
import io.sparkcollectives.internal.shard.RankShard;
import io.sparkcollectives.internal.storage.RowBatchIterator;
import io.sparkcollectives.internal.storage.RowStore;
import java.util.Iterator;
import java.util.function.Function;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.NumericType;

/** Answers Python's questions about shards. */
final class ShardRequests {
  /** Rows are converted this much at a time, so that the JVM never holds a second whole copy. */
  private static final long PIECE_BYTES = 16 << 20;

  /** What NEXT walks through. */
  private record Cursor<T>(Iterator<T> items, Function<T, LongStream> offer) {
    LongStream next() {
      return items.hasNext() ? offer.apply(items.next()) : LongStream.empty();
    }
  }

  private final HandleTable handles;

  ShardRequests(HandleTable handles) {
    this.handles = handles;
  }

  WorkerMessage schema(WorkerMessage request) {
    return WorkerMessage.ok(nextShard(request).schema().json().getBytes(UTF_8));
  }

  WorkerMessage width(WorkerMessage request) {
    return WorkerMessage.ok(nextShard(request).width(request.text()));
  }

  /** Offers a column, and says how wide its rows are, or that they are plain numbers. */
  WorkerMessage column(WorkerMessage request) {
    RankShard shard = nextShard(request);
    String name = request.text();
    int ordinal = ColumnNames.resolve(shard.schema(), name);
    int width = shard.width(name);
    RowStore store = shard.store();
    PendingResult column =
        new PendingResult(
            store.typeOf(ordinal),
            shard.rowCount() * width,
            target -> store.copyColumn(ordinal, target),
            () -> {});
    boolean isScalar = shard.schema().fields()[ordinal].dataType() instanceof NumericType;
    return WorkerMessage.ok(
        LongStream.concat(handles.offer(column), LongStream.of(isScalar ? HandleTable.NONE : width))
            .toArray());
  }

  /** Offers the offsets, the indices and the values of a column in CSR form, and its width. */
  WorkerMessage sparseColumn(WorkerMessage request) {
    SparseColumn column = nextShard(request).sparseColumn(request.text());
    LongStream parts =
        Stream.of(column.offsets(), column.indices(), column.values())
            .flatMapToLong(part -> handles.offer(PendingResult.of(part)));
    return WorkerMessage.ok(LongStream.concat(parts, LongStream.of(column.width())).toArray());
  }

  WorkerMessage batches(WorkerMessage request) {
    Iterator<Shard> batches = nextShard(request).batches(request.next()).iterator();
    return WorkerMessage.ok(handles.add(new Cursor<>(batches, handles::offer)));
  }

  /** Returns a cursor over Arrow record batches, and their schema, in the zone that is named. */
  WorkerMessage arrowBatches(WorkerMessage request) {
    RankShard shard = nextShard(request);
    ArrowRowCodec arrow = new ArrowRowCodec(shard.schema(), request.text());
    Cursor<Iterator<UnsafeRow>> cursor =
        new Cursor<>(
            new RowBatchIterator(shard.store(), PIECE_BYTES),
            rows -> handles.offer(PendingResult.of(arrow.encode(rows))));
    return WorkerMessage.reply(ReplyStatus.OK, arrow.schemaMessage(), handles.add(cursor));
  }

  /** Offers a cursor's next item, or nothing at its end. */
  WorkerMessage next(WorkerMessage request) {
    return WorkerMessage.ok(handles.get(request.next(), Cursor.class).next().toArray());
  }

  private RankShard nextShard(WorkerMessage request) {
    return (RankShard) handles.get(request.next(), Shard.class);
  }
}
