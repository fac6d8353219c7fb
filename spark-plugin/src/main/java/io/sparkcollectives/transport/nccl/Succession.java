package io.sparkcollectives.transport.nccl;

import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Decides whether a rank goes on with the communicator that an earlier group has left, and leaves
 * its own for the next. {@link NcclHandles} guards it.
 */
final class Succession {
  private static final UUID THIS_PROCESS = UUID.randomUUID();

  private final int rank;
  private final int size;
  private final Shelf.Place shelf;
  private final Leftover leftover;
  private final NcclCard card;

  /** Set if the communicator may be kept. */
  private @Nullable UUID name;

  private byte @Nullable [] idToUse;

  Succession(int rank, int size, Shelf.Place shelf) {
    this.rank = rank;
    this.size = size;
    this.shelf = shelf;
    byte[] uniqueId = rank == 0 ? NcclLibrary.takeUniqueId() : new byte[0];
    this.leftover = shelf.take(rank, size);
    this.card = new NcclCard(THIS_PROCESS, leftover.name(), uniqueId);
  }

  byte[] card() {
    return card.encode();
  }

  /** Returns the handle to go on with. If there is none, {@link #takeId} will have an ID. */
  OptionalLong decide(List<NcclCard> cards) {
    byte[] uniqueId = cards.get(0).uniqueId();
    if (!NcclCard.allKeptTheSame(cards)) {
      var unused = leftover.discard();
      idToUse = uniqueId;
      // Of the ranks in one process, the last to abort frees the memory of all. That could be in
      // the middle of another job on one of their GPUs.
      name = NcclCard.shareAProcess(cards) ? null : UUID.nameUUIDFromBytes(uniqueId);
      return OptionalLong.empty();
    }
    if (rank == 0) {
      NcclLibrary.saveUnusedId(uniqueId);
    }
    Leftover.Communicator kept = leftover.adopt();
    name = kept.name();
    return OptionalLong.of(kept.handle());
  }

  /** Returns whether no new communicator may be made yet: the abort could wait for its kernels. */
  boolean isAborting() {
    return idToUse != null && !leftover.isGone();
  }

  /** Returns the ID for a new communicator, once. */
  Optional<byte[]> takeId() {
    Optional<byte[]> id = Optional.ofNullable(idToUse);
    idToUse = null;
    return id;
  }

  /** Returns whether the communicator has gone to the shelf. If not, it is still the caller's. */
  boolean leave(long handle, Runnable abort) {
    return name != null && shelf.put(new Leftover.Communicator(name, rank, size, handle, abort));
  }

  /** Aborts a leftover that was not adopted. It may never return. */
  void end() {
    leftover.discard().join();
  }
}
