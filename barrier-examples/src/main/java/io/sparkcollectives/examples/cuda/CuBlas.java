package io.sparkcollectives.examples.cuda;

import static org.bytedeco.cuda.global.cublas.CUBLAS_OP_N;
import static org.bytedeco.cuda.global.cublas.CUBLAS_OP_T;
import static org.bytedeco.cuda.global.cublas.CUBLAS_STATUS_SUCCESS;
import static org.bytedeco.cuda.global.cublas.cublasCreate_v2;
import static org.bytedeco.cuda.global.cublas.cublasDestroy_v2;
import static org.bytedeco.cuda.global.cublas.cublasDgemm_v2;
import static org.bytedeco.cuda.global.cublas.cublasGetStatusString;
import static org.bytedeco.cuda.global.cublas.cublasSetStream_v2;

import io.sparkcollectives.api.Communicator;
import org.bytedeco.cuda.cublas.cublasContext;
import org.bytedeco.cuda.cudart.CUstream_st;
import org.bytedeco.javacpp.DoublePointer;

/** Matrix products by cuBLAS, queued on a communicator's stream. */
final class CuBlas extends Blas {
  private final Communicator comm;
  private final cublasContext handle;

  CuBlas(Communicator comm) {
    Bindings.load(org.bytedeco.cuda.global.cublas.class);
    this.comm = comm;
    this.handle = new cublasContext();
    CudaKernel.select(comm);
    check(cublasCreate_v2(handle), "cublasCreate");
  }

  @Override
  void gemm(double alpha, BlasMatrix a, BlasMatrix b, double beta, BlasMatrix c) {
    CudaKernel.select(comm);
    check(
        cublasSetStream_v2(handle, new CUstream_st(new Address(comm.stream()))), "cublasSetStream");
    // cuBLAS is column-major and so sees each matrix transposed: it computes c' = b' * a'.
    try (DoublePointer hostAlpha = new DoublePointer(new double[] {alpha});
        DoublePointer hostBeta = new DoublePointer(new double[] {beta})) {
      check(
          cublasDgemm_v2(
              handle,
              b.transposed() ? CUBLAS_OP_T : CUBLAS_OP_N,
              a.transposed() ? CUBLAS_OP_T : CUBLAS_OP_N,
              c.columns(),
              c.rows(),
              a.columns(),
              hostAlpha,
              pointer(b),
              b.stride(),
              pointer(a),
              a.stride(),
              hostBeta,
              pointer(c),
              c.stride()),
          "cublasDgemm");
    }
  }

  private static DoublePointer pointer(BlasMatrix matrix) {
    return new DoublePointer(new Address(matrix.buffer().address()));
  }

  private static void check(int status, String call) {
    if (status != CUBLAS_STATUS_SUCCESS) {
      throw new IllegalStateException(
          call + " failed: " + cublasGetStatusString(status).getString());
    }
  }

  @Override
  public void close() {
    cublasDestroy_v2(handle);
  }
}
