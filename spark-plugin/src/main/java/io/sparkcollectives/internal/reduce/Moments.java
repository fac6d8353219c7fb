package io.sparkcollectives.internal.reduce;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ReduceOp;
import java.nio.DoubleBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;

/**
 * Each element's count, mean, and sum of squared deviations from that mean. Unlike a sum of
 * squares, these lose no digits when the values are far from zero.
 */
public record Moments(double[] counts, double[] means, double[] squares) {
  static Moments empty(int width) {
    return new Moments(new double[width], new double[width], new double[width]);
  }

  /** Adds the moments of other values to one element's, by the rule of Chan, Golub and LeVeque. */
  void merge(int element, double count, double mean, double square) {
    if (count == 0) {
      return;
    }
    double before = counts[element];
    double share = count / (before + count);
    double delta = mean - means[element];
    counts[element] += count;
    means[element] += delta * share;
    // Zero comes first: a finite delta whose square overflows must still add nothing to no values.
    squares[element] += square + before * share * delta * delta;
  }

  /** Returns whether all elements have had equally many values. */
  boolean isEven() {
    return Arrays.stream(counts).allMatch(count -> count == counts[0]);
  }

  /**
   * Adds whole rows of doubles, given as their bits, to moments that {@link #isEven}. It gives what
   * {@link #merge} would, with one division a row and a loop that the compiler can vectorize.
   */
  void addRows(long[] bits, int rows) {
    int width = counts.length;
    double[] values = new double[width];
    double before = counts[0];
    for (int row = 0; row < rows; row++, before++) {
      DoubleWords.read(bits, row * width, values);
      double share = 1 / (before + 1);
      double weight = before * share;
      for (int i = 0; i < width; i++) {
        double delta = values[i] - means[i];
        means[i] += delta * share;
        squares[i] += weight * delta * delta;
      }
    }
    Arrays.fill(counts, before);
  }

  void merge(Moments other) {
    for (int i = 0; i < counts.length; i++) {
      merge(i, other.counts[i], other.means[i], other.squares[i]);
    }
  }

  double variance(int element) {
    return squares[element] / (counts[element] - 1);
  }

  /** Returns several operands' moments as those of one, so that they can share calls. */
  static Moments concat(List<Moments> parts) {
    return new Moments(
        join(parts, Moments::counts), join(parts, Moments::means), join(parts, Moments::squares));
  }

  /** Undoes {@link #concat}. */
  List<Moments> splitLike(List<Moments> own) {
    List<Moments> each = new ArrayList<>();
    int from = 0;
    for (Moments part : own) {
      int to = from + part.counts.length;
      each.add(
          new Moments(
              Arrays.copyOfRange(counts, from, to),
              Arrays.copyOfRange(means, from, to),
              Arrays.copyOfRange(squares, from, to)));
      from = to;
    }
    return each;
  }

  /**
   * Returns what will be the greatest of the ranks' means once {@code call} has run. Distances from
   * one rank's mean are small, and exactly zero where all values are equal.
   */
  double[] pivotsFrom(FusedAllReduce call) {
    long[] keys = new long[counts.length];
    Arrays.setAll(
        keys, i -> RunningTotalKind.keyOf(counts[i] == 0 ? Double.NEGATIVE_INFINITY : means[i]));
    double[] pivots = new double[keys.length];
    if (keys.length > 0) {
      call.add(
          RunningTotalKind.MAX,
          keys.length,
          to -> to.copyFrom(keys),
          greatest -> Arrays.setAll(pivots, i -> RunningTotalKind.valueOfKey(greatest[i])));
    }
    return pivots;
  }

  /** Returns the moments over all ranks. */
  Moments allReduce(Communicator comm, double[] pivots) {
    int width = counts.length;
    if (width == 0) {
      return this;
    }

    double[] sums = Arrays.copyOf(counts, Math.multiplyExact(2, width));
    for (int i = 0; i < width; i++) {
      sums[width + i] = counts[i] == 0 ? 0 : counts[i] * (means[i] - pivots[i]);
    }
    comm.allReduce(sums, ReduceOp.SUM);

    Moments all = new Moments(Arrays.copyOf(sums, width), new double[width], new double[width]);
    for (int i = 0; i < width; i++) {
      double offset = sums[width + i] / sums[i];
      double delta = means[i] - pivots[i] - offset;
      all.means[i] = pivots[i] + offset;
      all.squares[i] = counts[i] == 0 ? 0 : squares[i] + counts[i] * delta * delta;
    }
    comm.allReduce(all.squares, ReduceOp.SUM);
    return all;
  }

  private static double[] join(List<Moments> parts, Function<Moments, double[]> field) {
    DoubleBuffer joined =
        DoubleBuffer.allocate(
            Math.toIntExact(parts.stream().mapToLong(part -> part.counts.length).sum()));
    parts.forEach(part -> joined.put(field.apply(part)));
    return joined.array();
  }
}
