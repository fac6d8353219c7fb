// One warp a row: picks the cluster with the least score, adds the row to the totals, and replaces
// its scores by 1 for that cluster and 0 for the others.
extern "C" __global__ void pick(long long count, long long width, long long k, const double* rows,
                                const double* centers, const double* biases, double* scores,
                                const int* before, int* after, double* sizes, double* cost,
                                double* moved) {
  const unsigned all_lanes = 0xffffffffu;
  const int lane = threadIdx.x % 32;
  const long long row = (blockIdx.x * (long long)blockDim.x + threadIdx.x) / 32;
  if (row >= count) return;

  double least = 1.7976931348623157e308;
  int cluster = 0;
  for (int c = lane; c < k; c += 32) {
    const double score = scores[row * k + c] + biases[c];
    if (score < least) {
      least = score;
      cluster = c;
    }
  }
  for (int gap = 16; gap > 0; gap /= 2) {
    const double their_least = __shfl_xor_sync(all_lanes, least, gap);
    const int their_cluster = __shfl_xor_sync(all_lanes, cluster, gap);
    if (their_least < least || (their_least == least && their_cluster < cluster)) {
      least = their_least;
      cluster = their_cluster;
    }
  }
  for (int c = lane; c < k; c += 32) scores[row * k + c] = c == cluster ? 1.0 : 0.0;

  // The score has lost digits to cancellation, so the cost is summed from the differences.
  double distance = 0;
  for (long long i = lane; i < width; i += 32) {
    const double difference = rows[row * width + i] - centers[cluster * width + i];
    distance += difference * difference;
  }
  for (int gap = 16; gap > 0; gap /= 2) distance += __shfl_xor_sync(all_lanes, distance, gap);

  if (lane == 0) {
    after[row] = cluster + 1;
    atomicAdd(&sizes[cluster], 1.0);
    atomicAdd(cost, distance);
    if (before[row] != cluster + 1) atomicAdd(moved, 1.0);
  }
}
