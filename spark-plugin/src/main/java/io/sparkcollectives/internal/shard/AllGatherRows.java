package io.sparkcollectives.internal.shard;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.CollectiveException;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.Parts;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.api.Work;
import io.sparkcollectives.internal.columnar.BatchCodec;
import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.columnar.RowIterators;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.common.ByteSizes;
import io.sparkcollectives.internal.memory.Arena;
import io.sparkcollectives.internal.memory.NativeBuffer;
import io.sparkcollectives.internal.storage.PackedBatches;
import io.sparkcollectives.internal.storage.RowStore;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Gives every rank all ranks' rows. They travel in one {@link Communicator#allGather(Buffer)},
 * which refuses what cannot fit before it moves any of it.
 */
public final class AllGatherRows {
  private final Communicator comm;
  private final RowStore own;
  private final String label;

  AllGatherRows(Communicator comm, RankShard shard) {
    this.comm = comm;
    this.own = shard.store();
    this.label = "rows of " + own.schema().catalogString();
  }

  /** Returns all ranks' rows, in rank order. It recovers in place. The caller closes the result. */
  public static RankShard run(RankContext rank, RankShard own) {
    Communicator comm = rank.communicator();
    AllGatherRows gather = new AllGatherRows(comm, own);
    Parts allPacked;
    try (Buffer packed = rank.load(gather::pack)) {
      allPacked = comm.withRecovery(() -> comm.allGather(packed));
    }
    return rank.load(() -> gather.unpack(allPacked));
  }

  Work<Shard> start() {
    Buffer packed = pack();
    Work<Parts> transfer = comm.async().allGather(packed);
    return new Work<>() {
      private @Nullable Shard all;

      @Override
      public Shard await() {
        if (all == null) {
          Parts allPacked;
          try (packed) {
            allPacked = transfer.await();
          }
          all = unpack(allPacked);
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
    Arena arena = own.resources().arena();
    try {
      return PackedBatches.pack(comm, label, pieces());
    } catch (OutOfMemoryError e) {
      throw new CollectiveException(
          ("allGather cannot fit: rank %d has no room to pack its own %d rows (%s), with %s of %s"
                  + " free. Gather fewer rows or columns, or one of Shard.batches at a time.")
              .formatted(
                  comm.rank(),
                  own.rowCount(),
                  ByteSizes.format(own.bytes()),
                  ByteSizes.format(arena.available()),
                  arena.device().memory().describe()),
          e);
    }
  }

  /** One pass finds the sizes and another copies, so that the heap never holds a second copy. */
  private List<PackedBatches.Outgoing> pieces() {
    Iterator<byte[]> again = own.encoded();
    Consumer<NativeBuffer> writeNext = target -> target.copyFrom(again.next());
    List<PackedBatches.Outgoing> pieces = new ArrayList<>();
    own.encoded()
        .forEachRemaining(
            batch -> pieces.add(new PackedBatches.Outgoing(new byte[0], batch.length, writeNext)));
    return pieces;
  }

  /** Turns the packed batches into a shard, a piece at a time, and closes them. */
  private RankShard unpack(Parts allPacked) {
    try (allPacked) {
      Iterator<PackedBatches.Piece> pieces =
          PackedBatches.unpack(comm, label, allPacked).iterator();
      BatchCodec codec = new BatchCodec(own.schema());
      Iterator<InputBatch> batches =
          RowIterators.map(pieces, piece -> codec.decode(piece.data().toByteArray()));
      // All ranks see the same rows, and so the same widths. With no rows, the agreed ones hold.
      return new RankShard(
          batches.hasNext()
              ? RowStore.of(own.resources(), own.schema(), batches)
              : own.part(Collections.emptyIterator()));
    }
  }
}
