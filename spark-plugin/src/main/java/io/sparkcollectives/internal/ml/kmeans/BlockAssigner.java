package io.sparkcollectives.internal.ml.kmeans;

import io.sparkcollectives.internal.linalg.Doubles;
import io.sparkcollectives.internal.linalg.FeatureBlock;
import org.jspecify.annotations.Nullable;

/**
 * What k-means does with the rows of one block, where they are.
 *
 * <p>The center c nearest to a row x has the least score |c|^2 - 2 x.c, which one matrix product
 * gives for all. But those terms are large and nearly equal for data far from zero. So a score only
 * rules out the centers that are too far even allowing for its rounding, and the others, usually
 * one, are measured from their differences.
 */
interface BlockAssigner {
  /**
   * A block, and for each of its rows some numbers.
   *
   * @param scales by which each row is multiplied before all else, or null for 1
   * @param labels each row's cluster, counted from 1, so that 0 is none
   * @param distances squared, to that cluster's center
   */
  record Assignment(
      FeatureBlock block, @Nullable Doubles scales, Doubles labels, Doubles distances) {}

  /** Returns the most that rounding changes a score, as a share of (|x| + |c|)^2. */
  static double rounding(int width) {
    return (width + 4.0) * Math.ulp(1.0);
  }

  /**
   * Gives each row the first of its nearest centers, unless it has an earlier one that is as near.
   *
   * @param before how many centers the rows have been given before these
   * @param products of each row, not scaled, with each center
   */
  void pick(Assignment rows, Centers centers, int before, Doubles products);

  /** Adds each row that has a cluster, times its weight, to that cluster's row of {@code sums}. */
  void addRows(Assignment rows, @Nullable Doubles weights, int k, Doubles sums);

  /** Adds to the last {@code k + 2} of the {@link ClusterTotals}. */
  void addCounts(
      Assignment rows, @Nullable Doubles weights, Doubles lastLabels, int k, Doubles counts);
}
