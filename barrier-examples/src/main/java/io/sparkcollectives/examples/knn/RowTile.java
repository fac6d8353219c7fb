package io.sparkcollectives.examples.knn;

import io.sparkcollectives.api.Buffer;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** A few consecutive rows: on the device, and as a copy on the heap. */
record RowTile(Buffer rows, int width, long[] numbers, double[] values, double[] squaredNorms) {
  private static final int MAX_ROWS = 512;
  private static final int MAX_VALUES = 1 << 20;

  /** Below this, no sum in a search can overflow. */
  private static final double MAX_SQUARED_NORM = Double.MAX_VALUE / 8;

  /** Cuts rows into tiles, each of which is copied when it is reached. */
  static Stream<RowTile> cut(Buffer numbers, Buffer values, int width) {
    int step = Math.max(1, Math.min(MAX_ROWS, MAX_VALUES / width));
    return LongStream.iterate(0, first -> first < numbers.count(), first -> first + step)
        .mapToObj(
            first -> {
              int count = (int) Math.min(step, numbers.count() - first);
              Buffer rows = values.slice(first * width, (long) count * width);
              return of(rows, width, numbers.slice(first, count).toLongArray());
            });
  }

  private static RowTile of(Buffer rows, int width, long[] numbers) {
    double[] values = rows.toDoubleArray();
    double[] squaredNorms = new double[numbers.length];
    for (int row = 0, at = 0; row < numbers.length; row++) {
      for (int i = 0; i < width; i++, at++) {
        squaredNorms[row] += values[at] * values[at];
      }
      if (squaredNorms[row] > MAX_SQUARED_NORM) {
        throw new IllegalArgumentException(
            "The squares of row %d overflow a double. Scale the input down."
                .formatted(numbers[row]));
      }
    }
    return new RowTile(rows, width, numbers, values, squaredNorms);
  }

  double squaredDistance(int row, RowTile other, int otherRow) {

    double sum = 0;
    for (int i = 0; i < width; i++) {
      double difference = values[row * width + i] - other.values[otherRow * width + i];
      sum += difference * difference;
    }
    return sum;
  }
}
