// The kernels of GpuBlock. A line is a row or a column of a block. Null offsets mean that the block
// is dense, and null weights that all are 1. Every sum is taken in a fixed order.

#include "threads.cuh"

// Adds a sparse matrix times `in` to `out`, which both have k columns. Each number of the result
// takes `threads` threads.
extern "C" __global__ void add_sparse_product(int64 lines, int64 k, int64 threads, const int* numbers,
                                              const int* offsets, const int* indices,
                                              const double* values, const double* in, int64 in_down,
                                              int64 in_across, double* out, int64 out_down,
                                              int64 out_across) {
  const int lane = threadIdx.x % (int)threads;
  const int64 line = thread_number() / threads / k;
  const int64 c = thread_number() / threads % k;
  double sum = 0;
  if (line < lines) {
    for (int i = offsets[line] + lane; i < offsets[line + 1]; i += threads) {
      sum += values[i] * in[indices[i] * in_down + c * in_across];
    }
  }
  sum = sum_of_lanes(sum, threads);
  if (line < lines && lane == 0) {
    out[(numbers ? numbers[line] : line) * out_down + c * out_across] += sum;
  }
}

// One thread block a column: see FeatureBlock.addDeviations.
extern "C" __global__ void add_deviations(int64 rows, int64 width, const int* columns,
                                          const int* offsets, const int* indices,
                                          const double* values, const double* weights,
                                          const double* center, double* sums) {
  __shared__ double of_warps[4][32];
  const int64 column = offsets ? columns[blockIdx.x] : blockIdx.x;
  const int64 start = offsets ? offsets[blockIdx.x] : 0;
  const int64 end = offsets ? offsets[blockIdx.x + 1] : rows;
  double own[4] = {0, 0, 0, 0};
  for (int64 i = start + threadIdx.x; i < end; i += blockDim.x) {
    const double weight = weights ? weights[offsets ? indices[i] : i] : 1.0;
    const double deviation = values[offsets ? i : i * width + column] - center[column];
    if (weight > 0) {
      own[0] += weight * deviation;
      own[1] += weight * deviation * deviation;
      own[2] += weight;
      own[3] += 1;
    }
  }
  for (int kind = 0; kind < 4; kind++) {
    const double sum = sum_of_lanes(own[kind]);
    if (threadIdx.x % 32 == 0) of_warps[kind][threadIdx.x / 32] = sum;
  }
  __syncthreads();
  if (threadIdx.x < 4) {
    double sum = 0;
    for (int warp = 0; warp < blockDim.x / 32; warp++) sum += of_warps[threadIdx.x][warp];
    sums[threadIdx.x * width + column] += sum;
  }
}

// One warp a row: writes the dense row sqrt(w) (x - center), for `count` rows from `first` on.
extern "C" __global__ void center_rows(int64 first, int64 count, int64 width, const int* offsets,
                                       const int* indices, const double* values,
                                       const double* weights, const double* center, double* out) {
  const int lane = threadIdx.x % 32;
  if (thread_number() / 32 >= count) return;
  const int64 row = first + thread_number() / 32;
  const double scale = weights ? sqrt(weights[row]) : 1.0;
  out += (row - first) * width;
  for (int64 i = lane; i < width; i += 32) {
    out[i] = scale * ((offsets ? 0.0 : values[row * width + i]) - center[i]);
  }
  if (!offsets) return;
  __syncwarp();
  for (int i = offsets[row] + lane; i < offsets[row + 1]; i += 32) {
    out[indices[i]] = scale * (values[i] - center[indices[i]]);
  }
}

// One thread a number: copies the lower triangle of a square matrix, row after row.
extern "C" __global__ void pack_triangle(int64 width, const double* square, double* packed) {
  const int64 row = thread_number() / width;
  const int64 column = thread_number() % width;
  if (row < width && column <= row) packed[row * (row + 1) / 2 + column] = square[thread_number()];
}
