package io.sparkcollectives.examples.knn;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.internal.linalg.Blas;
import io.sparkcollectives.internal.linalg.BlasMatrix;
import io.sparkcollectives.internal.linalg.Doubles;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * An exact search for neighbors. Every rank gathers all rows, and searches them for its own.
 *
 * <p>A matrix product gives each |x - y|^2 quickly, as |x|^2 + |y|^2 - 2 x.y, but with too few
 * digits to order close calls. So it only rules pairs out, and the few that remain are measured
 * from their differences. The result is then the same on every backend and any number of ranks.
 */
final class Knn {
  private Knn() {}

  /**
   * Returns the neighbors of this rank's rows, which are found as the stream is read.
   *
   * @param numbers each row's number, as {@code INT64}; there may be none
   * @param values the rows, as row-major {@code FLOAT64}
   */
  static Stream<NearestNeighbors> search(
      Communicator comm, Buffer numbers, Buffer values, int width, int k) {
    // These are freed when the rank ends.
    Buffer allNumbers = comm.withRecovery(() -> comm.allGather(numbers)).buffer();
    Buffer allValues = comm.withRecovery(() -> comm.allGather(values)).buffer();
    return RowTile.cut(numbers, values, width)
        .flatMap(own -> search(comm, own, RowTile.cut(allNumbers, allValues, width), k).stream());
  }

  private static List<NearestNeighbors> search(
      Communicator comm, RowTile own, Stream<RowTile> all, int k) {
    List<NearestNeighbors> found =
        LongStream.of(own.numbers()).mapToObj(n -> new NearestNeighbors(n, k)).toList();
    try (Blas blas = Blas.of(comm)) {
      all.forEach(other -> offer(own, other, products(blas, own, other), found));
    }
    return found;
  }

  private static double[] products(Blas blas, RowTile own, RowTile other) {
    // Long work between two calls is cancelled by an interrupt.
    if (Thread.currentThread().isInterrupted()) {
      throw new CancellationException("The search was interrupted.");
    }
    int count = own.numbers().length;
    int otherCount = other.numbers().length;
    try (Doubles x = blas.read(own.rows());
        Doubles y = blas.read(other.rows());
        Doubles products = blas.allocate((long) count * otherCount)) {
      blas.multiply(
          1,
          new BlasMatrix(x, count, own.width()),
          new BlasMatrix(y, otherCount, own.width()).transpose(),
          0,
          new BlasMatrix(products, count, otherCount));
      return products.toArray();
    }
  }

  private static void offer(
      RowTile own, RowTile other, double[] products, List<NearestNeighbors> found) {
    // Twice the most that rounding can put between the two ways, as a share of |x|^2 + |y|^2.
    double slack = 4 * (own.width() + 4.0) * Math.ulp(1.0);
    for (int i = 0, at = 0; i < found.size(); i++) {
      NearestNeighbors nearest = found.get(i);
      for (int j = 0; j < other.numbers().length; j++, at++) {
        double norms = own.squaredNorms()[i] + other.squaredNorms()[j];
        double atLeast = norms * (1 - slack) - 2 * products[at] - Double.MIN_NORMAL;
        if (atLeast <= nearest.reach()) {
          nearest.offer(other.numbers()[j], own.squaredDistance(i, other, j));
        }
      }
    }
  }
}
