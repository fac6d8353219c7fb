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

  private final ncclConfig_t config = nonBlockingConfig();
  private final Succession succession;
  private @Nullable Team awaitedChild;
  private boolean aborted;

  NcclHandles(int rank, int size, CUstream_st stream, Shelf.Place shelf) {
    this.rank = rank;
    this.size = size;
    this.calls = new NcclCalls(this::handleOf, stream);
    this.succession = new Succession(rank, size, shelf);
  }

  byte[] card() {
    return succession.card();
  }

  private ncclComm handleOf(Team team) {
    return requireNonNull(byTeam.get(team.id()), "no communicator for this team");
  }

  /** Makes the NCCL calls for an operation. Nothing more may be issued until it has settled. */
  synchronized void issue(Operation operation) {
    checkNotAborted();
    if (operation instanceof Operation.Connect connect) {
      succession
          .decide(connect.cards().stream().map(NcclCard::decode).toList())
          .ifPresent(kept -> byTeam.put(Team.WHOLE_GROUP, new ncclComm(CudaRuntime.pointer(kept))));
    } else if (operation instanceof Operation.Split split) {
      split(split.parent(), split.child());
    } else {
      calls.issue(operation);
    }
  }

  private void init(byte[] uniqueId) {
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

  /**
   * Takes the next step of connecting or splitting, if there is one. Returns whether no call is
   * still in progress, and throws any asynchronous error.
   */
  synchronized boolean settle() {
    checkNotAborted();
    if (succession.isAborting()) {
      return false;
    }
    succession.takeId().ifPresent(this::init);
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
      return settle();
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
      if (!settle() || byTeam.size() != 1) {
        return;
      }
    } catch (TransportException e) {
      return;
    }
    ncclComm handle = handleOf(Team.wholeGroup(rank, size));
    if (succession.leave(handle.address(), () -> abortTogether(List.of(handle)))) {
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
    succession.end();
    Pointer unadopted = awaitedChild == null ? null : newHandle.get(0);
    if (unadopted != null && !unadopted.isNull()) {
      ncclCommAbort(new ncclComm(unadopted));
    }
    newHandle.close();
    config.close();
  }

  /** Does the work of NCCL_CONFIG_INITIALIZER, which is a macro. */
  private static ncclConfig_t nonBlockingConfig() {
    int unset = Integer.MIN_VALUE;
    ncclConfig_t config = new ncclConfig_t();
    config.zero();
    return config
        .size(config.sizeof())
        .magic(NCCL_API_MAGIC)
        .version(NCCL_VERSION_CODE)
        .blocking(0)
        .cgaClusterSize(unset)
        .minCTAs(unset)
        .maxCTAs(unset)
        .splitShare(unset)
        .trafficClass(unset)
        .collnetEnable(unset)
        .CTAPolicy(unset)
        .shrinkShare(unset)
        .nvlsCTAs(unset)
        .nChannelsPerNetPeer(unset)
        .nvlinkCentricSched(unset)
        .graphUsageMode(unset)
        .numRmaCtx(unset);
  }
}
