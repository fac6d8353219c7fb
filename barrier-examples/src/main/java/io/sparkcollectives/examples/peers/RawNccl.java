package io.sparkcollectives.examples.peers;

import static org.bytedeco.cuda.global.cudart.cudaSetDevice;
import static org.bytedeco.cuda.global.cudart.cudaStreamCreateWithFlags;
import static org.bytedeco.cuda.global.cudart.cudaStreamDestroy;
import static org.bytedeco.cuda.global.cudart.cudaStreamNonBlocking;
import static org.bytedeco.cuda.global.cudart.cudaStreamSynchronize;
import static org.bytedeco.cuda.global.nccl.NCCL_UNIQUE_ID_BYTES;
import static org.bytedeco.cuda.global.nccl.ncclAllGather;
import static org.bytedeco.cuda.global.nccl.ncclAllReduce;
import static org.bytedeco.cuda.global.nccl.ncclBroadcast;
import static org.bytedeco.cuda.global.nccl.ncclCommDestroy;
import static org.bytedeco.cuda.global.nccl.ncclCommInitRank;
import static org.bytedeco.cuda.global.nccl.ncclFloat32;
import static org.bytedeco.cuda.global.nccl.ncclGetUniqueId;
import static org.bytedeco.cuda.global.nccl.ncclGroupEnd;
import static org.bytedeco.cuda.global.nccl.ncclGroupStart;
import static org.bytedeco.cuda.global.nccl.ncclRecv;
import static org.bytedeco.cuda.global.nccl.ncclReduceScatter;
import static org.bytedeco.cuda.global.nccl.ncclSend;
import static org.bytedeco.cuda.global.nccl.ncclSum;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.internal.memory.cuda.UnownedPointer;
import java.util.List;
import org.bytedeco.cuda.cudart.CUstream_st;
import org.bytedeco.cuda.nccl.ncclComm;
import org.bytedeco.cuda.nccl.ncclUniqueId;
import org.bytedeco.javacpp.Pointer;
import org.jspecify.annotations.Nullable;

/**
 * NCCL through JavaCPP with nothing around it: a blocking communicator, and a wait on its stream.
 */
final class RawNccl implements AutoCloseable {
  static final String NAME = "raw NCCL";

  private final Communicator comm;
  private final ncclComm handle = new ncclComm();
  private final CUstream_st stream = new CUstream_st();

  /** Connects the same ranks as {@code comm}, or returns null on the CPU backend. */
  static @Nullable RawNccl beside(Communicator comm) {
    return comm.backend() == Backend.NCCL ? new RawNccl(comm) : null;
  }

  private RawNccl(Communicator comm) {
    this.comm = comm;
    check(cudaSetDevice(comm.device()));
    check(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking));
    try (ncclUniqueId id = new ncclUniqueId()) {
      byte[] bytes = new byte[NCCL_UNIQUE_ID_BYTES];
      if (comm.rank() == 0) {
        check(ncclGetUniqueId(id));
        id.internal().get(bytes);
      }
      comm.broadcast(Buffer.wrap(bytes), 0);
      id.internal().put(bytes, 0, bytes.length);
      check(ncclCommInitRank(handle, comm.size(), id, comm.rank()));
    }
  }

  /** Returns the call, with a wait for it. */
  Runnable bind(Collective collective, Buffer input, Buffer output) {
    Runnable launch = launcher(collective, input, output);
    return () -> {
      launch.run();
      check(cudaStreamSynchronize(stream));
    };
  }

  /** Returns an allreduce of each buffer, with one wait after the last. */
  Runnable bindAllReduces(List<Buffer> buffers) {
    Runnable[] launches =
        buffers.stream()
            .map(buffer -> launcher(Collective.ALL_REDUCE, buffer, buffer))
            .toArray(Runnable[]::new);
    return () -> {
      for (Runnable launch : launches) {
        launch.run();
      }
      check(cudaStreamSynchronize(stream));
    };
  }

  private Runnable launcher(Collective collective, Buffer input, Buffer output) {
    Pointer in = UnownedPointer.at(input.address());
    Pointer out = UnownedPointer.at(output.address());
    // NCCL counts the elements of one rank's part.
    long count = input.count() / collective.inputParts(comm.size());
    return switch (collective) {
      case ALL_REDUCE ->
          () -> check(ncclAllReduce(in, out, count, ncclFloat32, ncclSum, handle, stream));
      case ALL_GATHER -> () -> check(ncclAllGather(in, out, count, ncclFloat32, handle, stream));
      case REDUCE_SCATTER ->
          () -> check(ncclReduceScatter(in, out, count, ncclFloat32, ncclSum, handle, stream));
      case ALL_TO_ALL -> allToAll(input, output, count);
      case BROADCAST -> () -> check(ncclBroadcast(in, out, count, ncclFloat32, 0, handle, stream));
      case SEND_RECV -> sendRecv(in, out, count);
    };
  }

  /** NCCL has a call of its own for this only from 2.28.3, and makes the same messages of it. */
  private Runnable allToAll(Buffer input, Buffer output, long count) {
    Pointer[] sent = new Pointer[comm.size()];
    Pointer[] received = new Pointer[comm.size()];
    for (int peer = 0; peer < sent.length; peer++) {
      sent[peer] = UnownedPointer.at(input.address() + peer * count * Float.BYTES);
      received[peer] = UnownedPointer.at(output.address() + peer * count * Float.BYTES);
    }
    return () -> {
      check(ncclGroupStart());
      for (int peer = 0; peer < sent.length; peer++) {
        check(ncclSend(sent[peer], count, ncclFloat32, peer, handle, stream));
        check(ncclRecv(received[peer], count, ncclFloat32, peer, handle, stream));
      }
      check(ncclGroupEnd());
    };
  }

  private Runnable sendRecv(Pointer in, Pointer out, long count) {
    int to = Collective.next(comm);
    int from = Collective.previous(comm);
    return () -> {
      check(ncclGroupStart());
      check(ncclSend(in, count, ncclFloat32, to, handle, stream));
      check(ncclRecv(out, count, ncclFloat32, from, handle, stream));
      check(ncclGroupEnd());
    };
  }

  private static void check(int status) {
    if (status != 0) {
      throw new IllegalStateException("A call to CUDA or NCCL returned " + status + ".");
    }
  }

  @Override
  public void close() {
    check(ncclCommDestroy(handle));
    check(cudaStreamDestroy(stream));
  }
}
