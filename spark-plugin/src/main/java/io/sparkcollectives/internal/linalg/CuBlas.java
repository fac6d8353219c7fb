package io.sparkcollectives.internal.linalg;

import static org.bytedeco.cuda.global.cublas.CUBLAS_OP_N;
import static org.bytedeco.cuda.global.cublas.CUBLAS_OP_T;
import static org.bytedeco.cuda.global.cublas.CUBLAS_STATUS_SUCCESS;
import static org.bytedeco.cuda.global.cublas.cublasCreate_v2;
import static org.bytedeco.cuda.global.cublas.cublasDgemm_v2;
import static org.bytedeco.cuda.global.cublas.cublasDgemv_v2;
import static org.bytedeco.cuda.global.cublas.cublasGetStatusString;
import static org.bytedeco.cuda.global.cublas.cublasSetStream_v2;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.memory.cuda.CudaRuntime;
import io.sparkcollectives.internal.memory.cuda.UnownedPointer;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.bytedeco.cuda.cublas.cublasContext;
import org.bytedeco.cuda.cudart.CUstream_st;
import org.bytedeco.cuda.global.cublas;
import org.bytedeco.javacpp.DoublePointer;

/** Products by cuBLAS, queued on a communicator's stream. */
final class CuBlas extends Blas {
  /** By device. None is destroyed, because that waits for every kernel, even a stuck one. */
  private static final Map<Integer, Queue<cublasContext>> IDLE_HANDLES = new ConcurrentHashMap<>();

  private final Queue<cublasContext> idle;
  private final cublasContext handle;
  private final DoublePointer alpha;
  private final DoublePointer beta;

  CuBlas(Communicator comm) {
    super(comm);
    CudaKernel.loadLibrary(cublas.class, "cuBLAS");
    select();
    idle = IDLE_HANDLES.computeIfAbsent(comm.device(), unused -> new ConcurrentLinkedQueue<>());
    cublasContext kept = idle.poll();
    handle = kept != null ? kept : new cublasContext();
    if (kept == null) {
      check(cublasCreate_v2(handle), "cublasCreate");
    }
    alpha = new DoublePointer(1L);
    beta = new DoublePointer(1L);
    check(
        cublasSetStream_v2(handle, new CUstream_st(UnownedPointer.at(comm.stream()))),
        "cublasSetStream");
  }

  private void select() {
    CudaRuntime.api().setDevice(comm().device());
  }

  @Override
  Doubles zeros(int length) {
    return view(comm().allocate(ElementType.FLOAT64, length));
  }

  @Override
  public Doubles read(Buffer buffer) {
    return view(buffer.slice(0, buffer.count()));
  }

  private Doubles view(Buffer buffer) {
    return Doubles.onGpu(buffer, RankContext.of(comm()).arena().device());
  }

  @Override
  void gemm(double alpha, BlasMatrix a, BlasMatrix b, double beta, BlasMatrix c) {
    select();
    // cuBLAS is column-major and so sees each matrix transposed: it computes c' = b' * a'.
    check(
        cublasDgemm_v2(
            handle,
            b.transposed() ? CUBLAS_OP_T : CUBLAS_OP_N,
            a.transposed() ? CUBLAS_OP_T : CUBLAS_OP_N,
            c.columns(),
            c.rows(),
            a.columns(),
            this.alpha.put(alpha),
            pointer(b.values()),
            b.stride(),
            pointer(a.values()),
            a.stride(),
            this.beta.put(beta),
            pointer(c.values()),
            c.stride()),
        "cublasDgemm");
  }

  @Override
  void gemv(double alpha, BlasMatrix a, Doubles x, double beta, Doubles y) {
    select();
    check(
        cublasDgemv_v2(
            handle,
            a.transposed() ? CUBLAS_OP_N : CUBLAS_OP_T,
            a.stride(),
            a.storedRows(),
            this.alpha.put(alpha),
            pointer(a.values()),
            a.stride(),
            pointer(x),
            1,
            this.beta.put(beta),
            pointer(y),
            1),
        "cublasDgemv");
  }

  private static DoublePointer pointer(Doubles values) {
    return new DoublePointer(UnownedPointer.at(values.buffer().address()));
  }

  private static void check(int status, String call) {
    if (status != CUBLAS_STATUS_SUCCESS) {
      throw new IllegalStateException(
          call + " failed: " + cublasGetStatusString(status).getString());
    }
  }

  @Override
  public void close() {
    if (!alpha.isNull()) {
      alpha.close();
      beta.close();
      idle.add(handle);
    }
  }
}
