// The kernels of LossPass. RowLoss has the same formulas for the CPU, and says what they mean.
// Every sum is taken in a fixed order.

#include "threads.cuh"

// The codes of RowLoss.LossKind, and RowLoss.STATISTICS.
enum { BINOMIAL, MULTINOMIAL, SQUARED, HUBER };
const int STATISTICS = 3;

__device__ void binomial(double label, double weight, double* m, double* statistics) {
  const double against = label > 0 ? -m[0] : m[0];
  const double small = exp(-fabs(against));
  const double miss = (against > 0 ? 1 : small) / (1 + small);
  statistics[0] = weight * (fmax(against, 0.0) + log1p(small));
  m[0] = weight * (label > 0 ? -miss : miss);
}

__device__ void multinomial(int64 k, int64 label, double weight, double* m, double* statistics) {
  double largest = m[0];
  for (int64 c = 1; c < k; c++) largest = fmax(largest, m[c]);
  const double gap = largest - m[label];
  double sum = 0;
  for (int64 c = 0; c < k; c++) {
    m[c] = exp(m[c] - largest);
    sum += m[c];
  }
  statistics[0] = weight * (gap + log(sum));
  for (int64 c = 0; c < k; c++) m[c] = weight * (m[c] / sum - (c == label ? 1 : 0));
}

__device__ void squared(double target, double weight, double* m, double* statistics) {
  const double error = m[0] - target;
  statistics[0] = weight * error * error / 2;
  statistics[1] = weight * fabs(error);
  statistics[2] = weight * m[0] * m[0];
  m[0] = weight * error;
}

__device__ void huber(double epsilon, double sigma, double label, double weight, double* m,
                      double* statistics) {
  const double error = m[0] - label;
  const double slope = fmax(-epsilon, fmin(epsilon, error / sigma));
  statistics[1] = weight * (1 - slope * slope) / 2;
  statistics[0] = sigma * statistics[1] + weight * slope * error;
  m[0] = weight * slope;
}

// One thread a row: replaces its k margins by their multipliers. Each warp writes a row of
// `partial`, with the sums of its k multipliers and of its statistics.
extern "C" __global__ void apply_loss(int64 kind, double first, double second, int64 rows, int64 k,
                                      const double* offsets, const double* labels,
                                      const double* weights, double* margins, double* partial) {
  const int64 row = thread_number();
  if (row / 32 * 32 >= rows) return;
  const bool exists = row < rows;
  const double weight = !exists ? 0 : weights ? weights[row] : 1;
  double* m = margins + row * k;
  double statistics[STATISTICS] = {0, 0, 0};
  if (exists) {
    for (int64 c = 0; c < k; c++) m[c] = weight > 0 ? m[c] + offsets[c] : 0;
  }
  if (weight > 0) {
    const double label = labels[row];
    switch (kind) {
      case BINOMIAL: binomial(label, weight, m, statistics); break;
      case MULTINOMIAL: multinomial(k, (int64)label, weight, m, statistics); break;
      case SQUARED: squared((label - first) / second, weight, m, statistics); break;
      case HUBER: huber(first, second, label, weight, m, statistics); break;
    }
  }
  partial += row / 32 * (k + STATISTICS);
  for (int64 c = 0; c < k; c++) {
    const double sum = sum_of_lanes(exists ? m[c] : 0);
    if (row % 32 == 0) partial[c] = sum;
  }
  for (int i = 0; i < STATISTICS; i++) {
    const double sum = sum_of_lanes(statistics[i]);
    if (row % 32 == 0) partial[k + i] = sum;
  }
}

// One warp a column: adds its sum to `sums`.
extern "C" __global__ void add_column_sums(int64 rows, int64 columns, const double* matrix,
                                           double* sums) {
  const int64 column = thread_number() / 32;
  if (column >= columns) return;
  double sum = 0;
#pragma unroll 8
  for (int64 row = threadIdx.x % 32; row < rows; row += 32) sum += matrix[row * columns + column];
  sum = sum_of_lanes(sum);
  if (threadIdx.x % 32 == 0) sums[column] += sum;
}
