package io.sparkcollectives.internal.linalg;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import java.util.Arrays;
import java.util.Random;
import org.apache.commons.math3.linear.MatrixUtils;
import org.apache.commons.math3.linear.QRDecomposition;
import org.apache.commons.math3.linear.RealMatrix;
import org.junit.jupiter.api.Test;

class EigenpairsTest {
  /** The matrices are made of their eigenvalues, of which many are equal, or 0. */
  @Test
  void findsOrthonormalVectorsOfKnownValues() {
    Random random = new Random(1);
    for (int order = 1; order < 40; order++) {
      double[] values =
          random.ints(order, 0, order % 2 == 0 ? 3 : 1000).sorted().asDoubleStream().toArray();
      double[][] noise = new double[order][];
      Arrays.setAll(noise, row -> random.doubles(noise.length, -1, 1).toArray());
      RealMatrix axes =
          order % 5 == 0
              ? MatrixUtils.createRealIdentityMatrix(order)
              : new QRDecomposition(MatrixUtils.createRealMatrix(noise)).getQ();
      RealMatrix matrix =
          axes.multiply(MatrixUtils.createRealDiagonalMatrix(values)).multiply(axes.transpose());
      double[][] lower = new double[order][];
      Arrays.setAll(lower, row -> Arrays.copyOf(matrix.getRow(row), row + 1));
      int count = 1 + random.nextInt(order);

      Eigenpairs found = Eigenpairs.largest(count, lower);

      RealMatrix vectors = MatrixUtils.createRealMatrix(order, count);
      for (int i = 0; i < count; i++) {
        assertThat(found.values()[i]).isCloseTo(values[order - 1 - i], within(1e-10));
        vectors.setColumn(i, Arrays.copyOfRange(found.vectors(), i * order, (i + 1) * order));
      }
      RealMatrix stretched = vectors.multiply(MatrixUtils.createRealDiagonalMatrix(found.values()));
      assertThat(matrix.multiply(vectors).subtract(stretched).getNorm()).isLessThan(1e-9);
      assertThat(
              vectors
                  .transpose()
                  .multiply(vectors)
                  .subtract(MatrixUtils.createRealIdentityMatrix(count))
                  .getNorm())
          .isLessThan(1e-11);
    }
  }
}
