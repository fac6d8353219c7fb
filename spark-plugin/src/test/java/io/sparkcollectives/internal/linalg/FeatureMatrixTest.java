package io.sparkcollectives.internal.linalg;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.testing.RandomVectors;
import io.sparkcollectives.testing.RandomVectors.Form;
import io.sparkcollectives.testing.TestCluster;
import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import java.util.OptionalInt;
import java.util.Random;
import org.apache.spark.mllib.linalg.Vectors;
import org.apache.spark.mllib.stat.MultivariateOnlineSummarizer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Compares each operation with its definition, or with MLlib's summary. */
@Tag("contract")
class FeatureMatrixTest {
  private static final OptionalInt WEIGHTS = OptionalInt.of(0);

  private record Results(
      boolean streams,
      boolean sparse,
      double[] products,
      double[] sums,
      long count,
      double[] mean,
      double[] variance,
      double[] gram)
      implements Serializable {}

  @ParameterizedTest
  @CsvSource({
    "DENSE, 900, 70, 3, false",
    "DENSE, 1500, 40, 1, true",
    "DENSE, 520, 30, 20, false",
    // On the CPU, a block this wide is multiplied in several strips.
    "DENSE, 400, 700, 3, false",
    "SPARSE, 900, 70, 1, false",
    "MIXED, 3000, 40, 5, true",
    // One rank has no rows.
    "DENSE, 1, 2, 2, false",
  })
  void givesWhatItsRowsDefine(Form form, int count, int width, int k, boolean streams) {
    Random random = new Random(count + k);
    RandomVectors data = RandomVectors.of(random, form, count, width, 3);
    double[][] x = data.rows();
    double[] weights = data.weights();
    weights[0] = 0.7;
    for (double[] row : x) {
      row[0] = 0.1;
      // Most sparse rows have this one, which is centered in another way than the rest.
      row[1] = random.nextInt(5) > 0 ? 3 + random.nextDouble() : 0;
    }
    double[] w = random.doubles((long) k * width, -1, 1).toArray();
    long room = streams ? 150_000 : Long.MAX_VALUE;

    List<Results> ranks =
        Collectives.on(data.toDataset(TestCluster.shared(), streams ? 5 : 2))
            .ranks(2)
            .run((comm, shard) -> compute(comm, shard, room, w, k));

    Results got = ranks.get(1);
    assertThat(got.streams).isEqualTo(streams);
    assertThat(got.sparse).isEqualTo(form != Form.DENSE);
    double[] products = new double[count * k];
    double[] sums = new double[k * width];
    MultivariateOnlineSummarizer summary = new MultivariateOnlineSummarizer();
    for (int row = 0; row < count; row++) {
      summary.add(Vectors.dense(x[row]), weights[row]);
      for (int i = 0; i < w.length; i++) {
        products[row * k + i / width] += x[row][i % width] * w[i];
      }
      for (int i = 0; i < w.length; i++) {
        sums[i] += products[row * k + i / width] * x[row][i % width];
      }
    }
    assertThat(
            ranks.stream().flatMapToDouble(each -> Arrays.stream(each.products)).sorted().toArray())
        .containsExactly(Arrays.stream(products).sorted().toArray(), within(1e-11));
    assertThat(got.sums).containsExactly(sums, within(1e-7));
    assertThat(got.count).isEqualTo(summary.count());
    assertThat(got.mean).containsExactly(summary.mean().toArray(), within(1e-12));
    assertThat(got.variance).containsExactly(summary.variance().toArray(), within(1e-11));
    assertThat(got.mean[0]).isEqualTo(0.1);
    assertThat(got.variance[0]).isZero();
    assertThat(got.gram).containsExactly(gram(x, weights, got.mean), within(1e-8));
  }

  private static double[] gram(double[][] x, double[] weights, double[] mean) {
    double[] packed = new double[Gram.rowStart(mean.length)];
    for (int row = 0; row < x.length; row++) {
      for (int i = 0, at = 0; i < mean.length; i++) {
        for (int j = 0; j <= i; j++) {
          packed[at++] += weights[row] * (x[row][i] - mean[i]) * (x[row][j] - mean[j]);
        }
      }
    }
    return packed;
  }

  private static Results compute(Communicator comm, Shard shard, long room, double[] w, int k) {
    try (Blas blas = Blas.of(comm);
        FeatureMatrix matrix = FeatureMatrix.load(blas, shard, room);
        Doubles right = blas.copyOf(w);
        Doubles products = blas.filled(matrix.rows() * k, Double.NaN);
        Doubles sums = blas.allocate(w.length)) {
      boolean[] sparse = {false};
      matrix.forEachBlock(
          block -> {
            sparse[0] = block.isSparse();
            Doubles own = products.slice(block.firstRow() * k, block.rows() * k);
            block.multiply(right, k, own);
            block.addTransposed(own, k, sums);
          });
      ColumnMoments moments = ColumnMoments.of(matrix, WEIGHTS);
      return new Results(
          matrix.streams(),
          sparse[0],
          products.toArray(),
          blas.sumOverRanks(sums),
          moments.count(),
          moments.mean(),
          moments.variance(),
          Gram.of(matrix, WEIGHTS, moments.mean()));
    }
  }
}
