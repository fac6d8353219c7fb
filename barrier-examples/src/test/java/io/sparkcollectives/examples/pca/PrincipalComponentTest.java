package io.sparkcollectives.examples.pca;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.internal.ml.pca.Covariance;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class PrincipalComponentTest {
  /** Their many eigenvalues near 0 keep some solvers from converging. */
  @Test
  void findsAllTheVarianceOfFewWideRows() {
    Random random = new Random(1);
    for (int width = 30; width < 130; width++) {
      double[][] rows = new double[3][width];
      for (double[] row : rows) {
        Arrays.setAll(row, i -> random.nextInt(10) == 0 ? random.nextInt(3) : 0);
      }
      double[][] square =
          new org.apache.commons.math3.stat.correlation.Covariance(rows)
              .getCovarianceMatrix()
              .getData();
      double[] packed =
          IntStream.range(0, width)
              .boxed()
              .flatMapToDouble(i -> Arrays.stream(square[i], 0, i + 1))
              .toArray();
      Covariance covariance = new Covariance(new double[width], packed);
      List<PrincipalComponent> found =
          PrincipalComponent.first(3, covariance, Collections.nCopies(width, "x"));
      assertThat(found.get(0).ratio() + found.get(1).ratio()).isCloseTo(1, within(1e-12));
      assertThat(found.get(2).ratio()).isBetween(0.0, 1e-12);
    }
  }
}
