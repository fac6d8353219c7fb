package io.sparkcollectives.internal.reduce;

import java.util.Objects;
import org.apache.spark.unsafe.Platform;

/**
 * Copies words to doubles and back. The compiler vectorizes a loop over doubles, but none that
 * converts each element's bits.
 */
final class DoubleWords {
  /** Shorter rows gain less than copying them costs. */
  static final int VECTORIZED_WIDTH = 16;

  private DoubleWords() {}

  /** Fills {@code values} from the words at {@code first}. */
  static void read(long[] words, int first, double[] values) {
    Objects.checkFromIndexSize(first, values.length, words.length);
    if (values.length < VECTORIZED_WIDTH) {
      for (int i = 0; i < values.length; i++) {
        values[i] = Double.longBitsToDouble(words[first + i]);
      }
      return;
    }
    long from = Platform.LONG_ARRAY_OFFSET + (long) first * Long.BYTES;
    Platform.copyMemory(words, from, values, Platform.DOUBLE_ARRAY_OFFSET, bytesOf(values));
  }

  static void write(double[] values, long[] words) {
    Objects.checkFromIndexSize(0, values.length, words.length);
    Platform.copyMemory(
        values, Platform.DOUBLE_ARRAY_OFFSET, words, Platform.LONG_ARRAY_OFFSET, bytesOf(values));
  }

  private static long bytesOf(double[] values) {
    return (long) values.length * Double.BYTES;
  }
}
