package io.sparkcollectives.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.testing.RandomVectors;
import io.sparkcollectives.testing.RandomVectors.Form;
import io.sparkcollectives.testing.TestCluster;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Compares PCA with MLlib's. {@code -Dtest.cases} asks for more random cases. */
@Tag("contract")
class PcaContractTest {
  static IntStream seeds() {
    return IntStream.range(0, Integer.getInteger("test.cases", 3));
  }

  @ParameterizedTest
  @Tag("versions")
  @MethodSource("seeds")
  void findsMllibsAxesUpToTheirSign(int seed) {
    Random random = new Random(seed * 7919L);
    int width = 1 + random.nextInt(90);
    int k = seed % 4 == 0 ? width : 1 + random.nextInt(width);
    RandomVectors data =
        RandomVectors.of(random, Form.values()[seed % 3], 200 + random.nextInt(700), width, 4);
    Dataset<Row> rows = data.toDataset(TestCluster.shared(), 1 + random.nextInt(2));

    PCAModel ours =
        new PCA()
            .setRanks(1 + random.nextInt(3))
            .setInputCol("features")
            .setOutputCol("out")
            .setK(k)
            .fit(rows);

    PCAModel mllib =
        new org.apache.spark.ml.feature.PCA().setInputCol("features").setK(k).fit(rows);
    assertThat(ours.explainedVariance().values())
        .containsExactly(mllib.explainedVariance().values(), within(1e-12));
    for (int i = 0; i < k; i++) {
      double[] axis = Arrays.copyOfRange(mllib.pc().values(), i * width, (i + 1) * width);
      double largest =
          Arrays.stream(axis).boxed().max(Comparator.comparing(Math::abs)).orElseThrow();
      assertThat(Arrays.copyOfRange(ours.pc().values(), i * width, (i + 1) * width))
          .containsExactly(
              Arrays.stream(axis).map(x -> x * Math.signum(largest)).toArray(), within(1e-7));
    }
    assertThat(ours.transform(rows).columns()).endsWith("out");
  }

  /** Such as a timestamp, whose square has no digits left for its spread. */
  @Test
  void aFeatureFarFromZeroInSparseRowsChangesNothing() {
    RandomVectors data = RandomVectors.of(new Random(1), Form.SPARSE, 300, 20, 4);
    PCA pca = new PCA().setRanks(2).setInputCol("features").setK(3);
    PCAModel near = pca.fit(data.toDataset(TestCluster.shared(), 2));
    Stream.of(data.rows()).forEach(row -> row[0] += 1.7e9);

    PCAModel far = pca.fit(data.toDataset(TestCluster.shared(), 2));

    assertThat(far.pc().values()).containsExactly(near.pc().values(), within(1e-5));
  }

  @ParameterizedTest
  @CsvSource({
    "3, 2, 3, 1, source vector size 2 must be no less than k=3",
    "1, 2, 1, 1, <= 1 row",
    "0, 2, 1, 1, no rows",
    "3, 2, 1, NaN, must not be NaN or infinite",
    "3, 2, 1, 1e200, overflows a double",
    "3, 16385, 1, 1, takes at most 16384",
  })
  void refusesWhatHasNoAxes(int count, int width, int k, double value, String message) {
    double[][] values = new double[count][width];
    Stream.of(values).limit(1).forEach(row -> row[0] = value);
    Dataset<Row> rows =
        new RandomVectors(Form.SPARSE, values, new double[count])
            .toDataset(TestCluster.shared(), 2);

    assertThatThrownBy(() -> new PCA().setRanks(2).setInputCol("features").setK(k).fit(rows))
        .isExactlyInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining(message);
  }
}
