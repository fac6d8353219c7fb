package io.sparkcollectives.rank;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.CollectiveException;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.Parts;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.api.Work;
import io.sparkcollectives.columns.Chunk;
import io.sparkcollectives.columns.Parcel;
import io.sparkcollectives.columns.RowFormat;
import io.sparkcollectives.columns.RowStore;
import io.sparkcollectives.columns.RowStreams;
import io.sparkcollectives.cudf.CudfSupport;
import io.sparkcollectives.memory.Arena;
import io.sparkcollectives.memory.Bytes;
import java.util.Iterator;
import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;

/**
 * Gives every rank all ranks' rows. They travel in one {@link Communicator#allGather(Buffer)},
 * which refuses what cannot fit before it moves any of it.
 */
public final class AllGatherRows {
  private final Communicator comm;
  private final RowStore own;
  private final RowFormat format;
  private final String label;

  AllGatherRows(Communicator comm, RankShard shard) {
    this.comm = comm;
    this.own = shard.store();
    this.format = shard.format();
    this.label = format.name() + " of " + own.schema().catalogString();
  }

  /** Returns all ranks' rows, in rank order. It recovers in place. The caller closes the result. */
  public static RankShard run(RankContext rank, RankShard own) {
    Communicator comm = rank.communicator();
    AllGatherRows gather = new AllGatherRows(comm, own);
    Parts parcels;
    try (Buffer parcel = rank.load(gather::pack)) {
      parcels = comm.withRecovery(() -> comm.allGather(parcel));
    }
    return rank.load(() -> gather.unpack(parcels));
  }

  Work<Shard> start() {
    Buffer parcel = pack();
    Work<Parts> transfer = comm.async().allGather(parcel);
    return new Work<>() {
      private @Nullable Shard all;

      @Override
      public Shard await() {
        if (all == null) {
          Parts parcels;
          try (parcel) {
            parcels = transfer.await();
          }
          all = unpack(parcels);
        }
        return all;
      }

      @Override
      public boolean isDone() {
        return transfer.isDone();
      }
    };
  }

  private Buffer pack() {
    Arena arena = own.home().arena();
    CudfSupport.warnIfMissing(arena);
    try {
      return format.pack(comm, label, own);
    } catch (OutOfMemoryError e) {
      throw new CollectiveException(
          ("allGather cannot fit: rank %d has no room to pack its own %d rows (%s), with %s of %s"
                  + " free. Gather fewer rows or columns, or one of Shard.batches at a time.")
              .formatted(
                  comm.rank(),
                  own.rowCount(),
                  Bytes.format(own.bytes()),
                  Bytes.format(arena.available()),
                  arena.device().memory().describe()),
          e);
    }
  }

  /** Turns the parcels into a shard, a piece at a time, and closes them. */
  private RankShard unpack(Parts parcels) {
    try (parcels) {
      Iterator<Parcel.Piece> pieces = Parcel.unpack(comm, label, parcels).iterator();
      Iterator<InternalRow> rows =
          RowStreams.flatMap(pieces, piece -> format.unpack(own.schema(), piece));
      // All ranks see the same rows, and so the same widths. With no rows, the agreed ones hold.
      return new RankShard(
          rows.hasNext()
              ? RowStore.of(own.home(), own.schema(), Chunk.ofRows(rows))
              : own.part(rows),
          format);
    }
  }
}
