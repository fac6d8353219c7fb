// The kernels of GpuAssigner. BlockAssigner explains them, and HostAssigner does the same in Java.
// Null offsets mean that the rows are dense, and null scales or weights that all are 1.

#include "threads.cuh"

struct Row {
  const double* values;
  const int* indices;
  bool sparse;
  int entries;
  int width;
  double scale;
};

// The whole warp calls it, and gets the same. See HostBlock.squaredDistance.
__device__ double squared_distance(const Row& row, const double* center, double squared_norm) {
  const int lane = threadIdx.x % 32;
  double sum = 0;
  double covered = 0;
  for (int i = lane; i < row.entries; i += 32) {
    const double coordinate = center[row.sparse ? row.indices[i] : i];
    // Not fused, so that a row is at distance 0 from a center that was made of it.
    const double difference = __dmul_rn(row.scale, row.values[i]) - coordinate;
    sum += difference * difference;
    covered += coordinate * coordinate;
  }
  sum = sum_of_lanes(sum);
  if (!row.sparse) return sum;
  const double whole = sum + (squared_norm - sum_of_lanes(covered));
  if (whole > 1e-8 * squared_norm) return whole;
  double elsewhere = 0;
  for (int gap = 0; gap <= row.entries; gap++) {
    const int start = gap == 0 ? 0 : row.indices[gap - 1] + 1;
    const int end = gap == row.entries ? row.width : row.indices[gap];
    for (int i = start + lane; i < end; i += 32) elsewhere += center[i] * center[i];
  }
  return sum + sum_of_lanes(elsewhere);
}

// One warp a row.
extern "C" __global__ void pick(int64 rows, int64 width, const int* offsets, const int* indices,
                                const double* values, const double* scales, int64 k,
                                const double* centers, const double* norms, int64 before,
                                const double* products, double rounding, double* labels,
                                double* distances) {
  const int lane = threadIdx.x % 32;
  const int64 number = thread_number() / 32;
  if (number >= rows) return;
  Row row;
  row.sparse = offsets != nullptr;
  row.values = values + (row.sparse ? offsets[number] : number * width);
  row.indices = row.sparse ? indices + offsets[number] : nullptr;
  row.entries = row.sparse ? offsets[number + 1] - offsets[number] : (int)width;
  row.width = (int)width;
  row.scale = scales ? scales[number] : 1.0;
  products += number * k;

  double least_score = 1.7976931348623157e308;
  int least = 0;
  for (int c = lane; c < k; c += 32) {
    const double score = norms[c] - 2 * row.scale * products[c];
    if (score < least_score) {
      least_score = score;
      least = c;
    }
  }
  for (int gap = 16; gap > 0; gap /= 2) {
    const double their_score = __shfl_xor_sync(ALL_LANES, least_score, gap);
    const int theirs = __shfl_xor_sync(ALL_LANES, least, gap);
    if (their_score < least_score || (their_score == least_score && theirs < least)) {
      least_score = their_score;
      least = theirs;
    }
  }

  int nearest = least;
  double distance = squared_distance(row, centers + least * width, norms[least]);
  const double reach = least_score + rounding * (10 * norms[least] + 8 * distance);
  for (int first = 0; first < k; first += 32) {
    const int own = first + lane;
    const bool close = own < k && own != least &&
        !(norms[own] - 2 * row.scale * products[own] - 2 * rounding * norms[own] > reach);
    for (unsigned left = __ballot_sync(ALL_LANES, close); left != 0; left &= left - 1) {
      const int c = first + __ffs(left) - 1;
      const double other = squared_distance(row, centers + c * width, norms[c]);
      if (other < distance || (other == distance && c < nearest)) {
        nearest = c;
        distance = other;
      }
    }
  }
  if (lane == 0 && (before == 0 || distance < distances[number])) {
    labels[number] = before + nearest + 1;
    distances[number] = distance;
  }
}

// One thread for each row and each of `clusters` clusters from `first` on.
extern "C" __global__ void mark_clusters(int64 rows, int64 first, int64 clusters,
                                         const double* labels, const double* weights,
                                         const double* scales, double* marks) {
  const int64 row = thread_number() / clusters;
  if (row >= rows) return;
  const bool inside = labels[row] == first + thread_number() % clusters + 1;
  marks[thread_number()] = inside ? (weights ? weights[row] : 1.0) * (scales ? scales[row] : 1.0) : 0.0;
}

// One thread block for each cluster's weight, one for the cost, and one for the rows that moved.
extern "C" __global__ void add_counts(int64 rows, int64 k, const double* labels,
                                      const double* last_labels, const double* weights,
                                      const double* distances, double* counts) {
  __shared__ double of_warps[32];
  const int64 which = blockIdx.x;
  double sum = 0;
  for (int64 row = threadIdx.x; row < rows; row += blockDim.x) {
    const double weight = weights ? weights[row] : 1.0;
    if (which < k) {
      sum += labels[row] == which + 1 ? weight : 0.0;
    } else if (which == k) {
      sum += weight * distances[row];
    } else {
      sum += labels[row] == last_labels[row] ? 0.0 : 1.0;
    }
  }
  sum = sum_of_lanes(sum);
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < blockDim.x / 32; warp++) sum += of_warps[warp];
    counts[which] += sum;
  }
}
