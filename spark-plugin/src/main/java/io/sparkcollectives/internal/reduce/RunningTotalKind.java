package io.sparkcollectives.internal.reduce;

import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.ReduceOp;
import java.util.Arrays;
import java.util.function.IntFunction;

/**
 * One running total, with a word for each element. All are merged by an operation that both
 * backends have.
 */
public enum RunningTotalKind {
  /** The sum of integers, which wraps. */
  INTEGER_SUM(ElementType.INT64, ReduceOp.SUM, 0, 0),
  /** The sums of the integers' upper bits, which tell how often {@link #INTEGER_SUM} wrapped. */
  MIDDLE_SUM(ElementType.INT64, ReduceOp.SUM, 0, 21),
  HIGH_SUM(ElementType.INT64, ReduceOp.SUM, 0, 42),
  SUM(ElementType.FLOAT64, ReduceOp.SUM, Double.doubleToLongBits(0), 0),
  PRODUCT(ElementType.FLOAT64, ReduceOp.PRODUCT, Double.doubleToLongBits(1), 0),
  /** NCCL's minimum and maximum drop NaN, so floating-point numbers are compared as keys. */
  MIN(ElementType.INT64, ReduceOp.MIN, Long.MAX_VALUE, 0),
  MAX(ElementType.INT64, ReduceOp.MAX, Long.MIN_VALUE, 0);

  private final ElementType type;
  private final ReduceOp op;
  private final long identity;
  private final int shift;

  RunningTotalKind(ElementType type, ReduceOp op, long identity, int shift) {
    this.type = type;
    this.op = op;
    this.identity = identity;
    this.shift = shift;
  }

  public ElementType type() {
    return type;
  }

  public ReduceOp op() {
    return op;
  }

  /** Returns the total of no values. */
  public long identity() {
    return identity;
  }

  /** Returns how many of an integer's lowest bits this statistic drops. */
  public int shift() {
    return shift;
  }

  long[] empty(int width) {
    long[] totals = new long[width];
    if (identity != 0) {
      Arrays.fill(totals, identity);
    }
    return totals;
  }

  /** Turns a double's bits into a long of the same order, and back. */
  private static long flipNegative(long bits) {
    return bits ^ ((bits >> 63) >>> 1);
  }

  /** There are many NaNs. {@code doubleToLongBits} gives the one that is above infinity. */
  static long keyOf(double value) {
    return flipNegative(Double.doubleToLongBits(value));
  }

  static double valueOfKey(long key) {
    return value(flipNegative(key));
  }

  /** Returns the first words as this statistic merges them: themselves, or converted in scratch. */
  long[] terms(long[] words, int count, boolean floating, IntFunction<long[]> scratch) {
    if (floating == type.isFloating() && shift == 0) {
      return words;
    }
    long[] terms = scratch.apply(count);
    if (floating) {
      for (int i = 0; i < count; i++) {
        terms[i] = keyOf(value(words[i]));
      }
    } else if (type.isFloating()) {
      for (int i = 0; i < count; i++) {
        terms[i] = Double.doubleToRawLongBits((double) words[i]);
      }
    } else {
      for (int i = 0; i < count; i++) {
        terms[i] = words[i] >> shift;
      }
    }
    return terms;
  }

  /** Merges rows of terms, each as long as the totals, in their order. */
  void mergeRows(long[] totals, long[] terms, int rows) {
    int width = totals.length;
    if (this != SUM || width < DoubleWords.VECTORIZED_WIDTH) {
      for (int row = 0; row < rows; row++) {
        merge(totals, 0, terms, row * width, width);
      }
      return;
    }
    double[] sums = new double[width];
    double[] values = new double[width];
    DoubleWords.read(totals, 0, sums);
    for (int row = 0; row < rows; row++) {
      DoubleWords.read(terms, row * width, values);
      for (int i = 0; i < width; i++) {
        sums[i] += values[i];
      }
    }
    DoubleWords.write(sums, totals);
  }

  /** Merges a run of terms, or of other totals, into as many totals. */
  void merge(long[] totals, int at, long[] terms, int from, int count) {
    switch (this) {
      case INTEGER_SUM, MIDDLE_SUM, HIGH_SUM -> {
        for (int i = 0; i < count; i++) {
          totals[at + i] += terms[from + i];
        }
      }
      case SUM -> {
        for (int i = 0; i < count; i++) {
          totals[at + i] = bits(value(totals[at + i]) + value(terms[from + i]));
        }
      }
      case PRODUCT -> {
        for (int i = 0; i < count; i++) {
          totals[at + i] = bits(value(totals[at + i]) * value(terms[from + i]));
        }
      }
      case MIN -> {
        for (int i = 0; i < count; i++) {
          totals[at + i] = Math.min(totals[at + i], terms[from + i]);
        }
      }
      case MAX -> {
        for (int i = 0; i < count; i++) {
          totals[at + i] = Math.max(totals[at + i], terms[from + i]);
        }
      }
    }
  }

  private static double value(long bits) {
    return Double.longBitsToDouble(bits);
  }

  private static long bits(double value) {
    return Double.doubleToRawLongBits(value);
  }
}
