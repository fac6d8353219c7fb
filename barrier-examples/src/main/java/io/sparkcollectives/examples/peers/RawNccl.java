package io.sparkcollectives.examples.peers;

import static org.bytedeco.cuda.global.cudart.cudaSetDevice;
import static org.bytedeco.cuda.global.cudart.cudaStreamCreateWithFlags;
import static org.bytedeco.cuda.global.cudart.cudaStreamDestroy;
import static org.bytedeco.cuda.global.cudart.cudaStreamNonBlocking;
import static org.bytedeco.cuda.global.cudart.cudaStreamSynchronize;
import static org.bytedeco.cuda.global.nccl.NCCL_UNIQUE_ID_BYTES;
import static org.bytedeco.cuda.global.nccl.ncclAllReduce;
import static org.bytedeco.cuda.global.nccl.ncclCommDestroy;
import static org.bytedeco.cuda.global.nccl.ncclCommInitRank;
import static org.bytedeco.cuda.global.nccl.ncclFloat32;
import static org.bytedeco.cuda.global.nccl.ncclGetUniqueId;
import static org.bytedeco.cuda.global.nccl.ncclSum;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.examples.cuda.Address;
import org.bytedeco.cuda.cudart.CUstream_st;
import org.bytedeco.cuda.nccl.ncclComm;
import org.bytedeco.cuda.nccl.ncclUniqueId;
import org.bytedeco.javacpp.Pointer;

/**
 * NCCL through JavaCPP with nothing around it: a blocking communicator, and a wait on its stream.
 */
final class RawNccl extends InProcess {
  private final ncclComm handle = new ncclComm();
  private final CUstream_st stream = new CUstream_st();

  RawNccl(Communicator comm) {
    super(comm);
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

  @Override
  public String name() {
    return "raw NCCL";
  }

  @Override
  void sum(Buffer values) {
    Pointer at = new Address(values.address());
    check(ncclAllReduce(at, at, values.count(), ncclFloat32, ncclSum, handle, stream));
    check(cudaStreamSynchronize(stream));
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
    super.close();
  }
}
