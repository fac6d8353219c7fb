package io.sparkcollectives.transport.nccl;

import static io.sparkcollectives.transport.nccl.NcclLibrary.check;
import static java.util.Objects.requireNonNull;
import static org.bytedeco.cuda.global.nccl.*;

import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.memory.cuda.CudaRuntime;
import io.sparkcollectives.transport.Operation;
import io.sparkcollectives.transport.Team;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import org.bytedeco.cuda.cudart.CUstream_st;
import org.bytedeco.cuda.nccl.ncclComm;
import org.bytedeco.cuda.nccl.ncclConfig_t;
import org.bytedeco.cuda.nccl.ncclUniqueId;
import org.bytedeco.javacpp.Pointer;
import org.bytedeco.javacpp.PointerPointer;
import org.jspecify.annotations.Nullable;

/**
 * A rank's NCCL communicators, one a team. Polling a handle is not safe beside other calls, and
 * abort frees it, so one lock covers all use. No call waits for a peer while it is held.
 */
final class NcclHandles {
  private final int rank;
  private final int size;
  private final NcclCalls calls;
  private final Map<Long, ncclComm> byTeam = new LinkedHashMap<>();

  /** NCCL writes a new handle from its own thread, so this memory lives until the abort. */
  private final PointerPointer<Pointer> newHandle = new PointerPointer<>(1);

  private final ncclConfig_t config = NcclLibrary.nonBlockingConfig();
  private final Shelf.Place shelf;
  private final Leftover leftover;
  private @Nullable UUID name;

  /** The ID to connect with once the leftover is gone, whose abort could wait for a new kernel. */
  private byte @Nullable [] awaitedId;

  private @Nullable Team awaitedChild;
  private boolean aborted;

  NcclHandles(int rank, int size, CUstream_st stream, Shelf.Place shelf) {
    this.rank = rank;
    this.size = size;
    this.calls = new NcclCalls(this::handleOf, stream);
    this.shelf = shelf;
    this.leftover = shelf.take(rank, size);
  }

  /** Returns the name of the communicator that an earlier group has left to this rank. */
  Optional<UUID> kept() {
    return leftover.name();
  }

  private ncclComm handleOf(Team team) {
    return requireNonNull(byTeam.get(team.id()), "no communicator for this team");
  }

  /** Makes the NCCL calls for an operation. Nothing more may be issued until it has settled. */
  synchronized void issue(Operation operation) {
    checkNotAborted();
    if (operation instanceof Operation.Connect connect) {
      connect(connect.cards().stream().map(NcclCard::decode).toList());
    } else if (operation instanceof Operation.Split split) {
      split(split.parent(), split.child());
    } else {
      calls.issue(operation);
    }
  }

  private void connect(List<NcclCard> cards) {
    byte[] uniqueId = cards.get(0).uniqueId();
    if (!NcclCard.allKeptTheSame(cards)) {
      var unused = leftover.discard();
      awaitedId = uniqueId;
      return;
    }
    Leftover.Communicator kept = leftover.adopt();
    name = kept.name();
    byTeam.put(Team.WHOLE_GROUP, new ncclComm(CudaRuntime.pointer(kept.handle())));
    if (rank == 0) {
      NcclLibrary.saveUnusedId(uniqueId);
    }
  }

  private void init(byte[] uniqueId) {
    name = UUID.nameUUIDFromBytes(uniqueId);
    try (ncclUniqueId id = new ncclUniqueId()) {
      id.internal().put(uniqueId, 0, NCCL_UNIQUE_ID_BYTES);
      newHandle.zero();
      int status = ncclCommInitRankConfig(newHandle, size, id, rank, config);
      // Even a failed init may leave a handle, which only an abort frees.
      adoptNewHandle(Team.WHOLE_GROUP);
      check(status, "ncclCommInitRankConfig");
    }
  }

  private void split(Team parent, @Nullable Team child) {
    // A child's first member is in no other child, so its number serves as the color.
    int color = child == null ? NCCL_SPLIT_NOCOLOR : child.members()[0];
    int key = child == null ? 0 : child.rank();
    newHandle.zero();
    awaitedChild = child;
    check(ncclCommSplit(handleOf(parent), color, key, newHandle, config), "ncclCommSplit");
  }

  private void adoptNewHandle(long team) {
    Pointer handle = newHandle.get(0);
    if (handle != null && !handle.isNull()) {
      byTeam.put(team, new ncclComm(handle));
    }
  }

  /** Returns whether no call is still in progress, and throws any asynchronous error. */
  synchronized boolean isSettled() {
    checkNotAborted();
    if (awaitedId != null) {
      if (!leftover.isGone()) {
        return false;
      }
      byte[] uniqueId = awaitedId;
      awaitedId = null;
      init(uniqueId);
    }
    int[] state = new int[1];
    for (ncclComm handle : byTeam.values()) {
      check(ncclCommGetAsyncError(handle, state), "ncclCommGetAsyncError");
      check(state[0], "NCCL");
      if (state[0] == ncclInProgress) {
        return false;
      }
    }
    if (awaitedChild != null) {
      // Only now that the parent has settled is the child's handle there.
      adoptNewHandle(awaitedChild.id());
      awaitedChild = null;
      return isSettled();
    }
    return true;
  }

  private void checkNotAborted() {
    if (aborted) {
      throw new TransportException("The communicator was aborted.");
    }
  }

  /** Leaves the group's communicator on the shelf, unless it has splits or an error. */
  synchronized void shelve() {
    try {
      if (!isSettled() || byTeam.size() != 1) {
        return;
      }
    } catch (TransportException e) {
      return;
    }
    ncclComm handle = handleOf(Team.wholeGroup(rank, size));
    Runnable abort = () -> abortTogether(List.of(handle));
    if (shelf.put(
        new Leftover.Communicator(requireNonNull(name), rank, size, handle.address(), abort))) {
      byTeam.clear();
    }
  }

  /** One by one, each abort could wait for another communicator's kernel. */
  private static void abortTogether(Collection<ncclComm> handles) {
    ncclGroupStart();
    handles.forEach(handle -> ncclCommAbort(handle));
    ncclGroupEnd();
  }

  /** Aborts all communicators, and a leftover that was not adopted. It may never return. */
  void abort() {
    synchronized (this) {
      if (aborted) {
        return;
      }
      aborted = true;
    }
    abortTogether(byTeam.values());
    leftover.discard().join();
    Pointer unadopted = awaitedChild == null ? null : newHandle.get(0);
    if (unadopted != null && !unadopted.isNull()) {
      ncclCommAbort(new ncclComm(unadopted));
    }
    newHandle.close();
    config.close();
  }
}
