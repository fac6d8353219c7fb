package io.sparkcollectives.internal.ml.linear;

/**
 * The loss of one row as a function of its margins. Its derivatives by them, times the row's
 * weight, are the row's multipliers. losses.cu has the same formulas for the GPU.
 */
record RowLoss(LossKind kind, double first, double second) {
  enum LossKind {
    BINOMIAL(0),
    MULTINOMIAL(1),
    SQUARED(2),
    HUBER(3);

    /** What the kernel calls it. */
    final int code;

    LossKind(int code) {
      this.code = code;
    }
  }

  /** How many weighted sums a pass takes beside the multipliers. The first is the loss. */
  static final int STATISTICS = 3;

  static final RowLoss BINOMIAL = new RowLoss(LossKind.BINOMIAL, 0, 0);
  static final RowLoss MULTINOMIAL = new RowLoss(LossKind.MULTINOMIAL, 0, 0);

  /**
   * Returns half the squared distance of the margin from (label - center) / scale. The other
   * statistics are that distance, and the margin's square.
   */
  static RowLoss squared(double center, double scale) {
    return new RowLoss(LossKind.SQUARED, center, scale);
  }

  /** Returns Huber's loss at a scale. The second statistic is its derivative by that scale. */
  static RowLoss huber(double epsilon, double sigma) {
    return new RowLoss(LossKind.HUBER, epsilon, sigma);
  }

  /**
   * Replaces the k margins from {@code m[at]} on by their multipliers, and adds to the statistics,
   * which begin at {@code sums[k]}.
   */
  void apply(double label, double weight, double[] m, int at, int k, double[] sums) {
    switch (kind) {
      case BINOMIAL -> {
        double against = label > 0 ? -m[at] : m[at];
        double small = Math.exp(-Math.abs(against));
        double miss = (against > 0 ? 1 : small) / (1 + small);
        sums[k] += weight * (Math.max(against, 0) + Math.log1p(small));
        m[at] = weight * (label > 0 ? -miss : miss);
      }
      case MULTINOMIAL -> sums[k] += weight * softmax((int) label, weight, m, at, k);
      case SQUARED -> {
        double error = m[at] - (label - first) / second;
        sums[k] += weight * error * error / 2;
        sums[k + 1] += weight * Math.abs(error);
        sums[k + 2] += weight * m[at] * m[at];
        m[at] = weight * error;
      }
      case HUBER -> {
        double error = m[at] - label;
        // At the scale's lower bound the quotient overflows, and the slope is still right.
        double slope = Math.max(-first, Math.min(first, error / second));
        double bySigma = weight * (1 - slope * slope) / 2;
        sums[k] += second * bySigma + weight * slope * error;
        sums[k + 1] += bySigma;
        m[at] = weight * slope;
      }
    }
  }

  /** Returns the loss. */
  private static double softmax(int label, double weight, double[] m, int at, int k) {
    double largest = m[at];
    for (int c = 1; c < k; c++) {
      largest = Math.max(largest, m[at + c]);
    }
    double gap = largest - m[at + label];
    double sum = 0;
    for (int c = 0; c < k; c++) {
      m[at + c] = Math.exp(m[at + c] - largest);
      sum += m[at + c];
    }
    for (int c = 0; c < k; c++) {
      m[at + c] = weight * (m[at + c] / sum - (c == label ? 1 : 0));
    }
    return gap + Math.log(sum);
  }
}
