// What all kernels share. CudaKernel puts it in the place of a file's #include "threads.cuh".

typedef long long int64;

const unsigned ALL_LANES = 0xffffffffu;

__device__ int64 thread_number() { return blockIdx.x * (int64)blockDim.x + threadIdx.x; }

// Sums over each run of `threads` lanes, in a fixed order. The whole warp must call it.
__device__ double sum_of_lanes(double value, int threads = 32) {
  for (int gap = threads / 2; gap > 0; gap /= 2) value += __shfl_xor_sync(ALL_LANES, value, gap);
  return value;
}
