package io.sparkcollectives.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.sparkcollectives.testing.RandomVectors;
import io.sparkcollectives.testing.RandomVectors.Form;
import io.sparkcollectives.testing.TestCluster;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.mllib.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import scala.Option;
import scala.Tuple2;

/** Compares k-means with MLlib's. {@code -Dtest.cases} asks for more random cases. */
@Tag("contract")
class KMeansContractTest {
  static IntStream seeds() {
    return IntStream.range(0, Integer.getInteger("test.cases", 4));
  }

  private static double[][] centersOf(KMeansModel model) {
    return Stream.of(model.clusterCenters()).map(Vector::toArray).toArray(double[][]::new);
  }

  /** With no iterations a model has the first centers, which MLlib's older form can start from. */
  @ParameterizedTest
  @Tag("versions")
  @MethodSource("seeds")
  void fromTheSameCentersItEndsWhereMllibDoes(int seed) {
    Random random = new Random(seed * 7919L);
    RandomVectors data =
        RandomVectors.of(
            random, Form.values()[seed % 3], 20 + random.nextInt(900), 2 + random.nextInt(60), 4);
    boolean weighted = seed % 4 < 2;
    boolean cosine = seed % 2 == 1;
    if (seed % 4 == 2) {
      // Products alone cannot tell these rows' distances apart.
      Stream.of(data.rows()).forEach(row -> row[0] += 1e9);
    }
    Dataset<Row> rows = data.toDataset(TestCluster.shared(), 1 + random.nextInt(3));
    KMeans estimator =
        new KMeans()
            .setRanks(1 + random.nextInt(3))
            .setK(2 + random.nextInt(40))
            .setSeed(random.nextLong())
            .setInitMode(random.nextBoolean() ? "random" : "k-means||")
            .setInitSteps(1 + random.nextInt(3))
            .setTol(cosine ? 0.02 * random.nextDouble() : 2 * random.nextDouble())
            .setDistanceMeasure(cosine ? "cosine" : "euclidean")
            .setWeightCol(weighted ? "weight" : "");
    double[][] start = centersOf(estimator.setMaxIter(0).fit(rows));
    KMeansModel ours = estimator.setMaxIter(2 + random.nextInt(4)).fit(rows);

    var mllib = mllibFrom(start, estimator, data, weighted);
    assertThat(ours.summary().numIter()).isEqualTo(mllib.numIter());
    assertThat(ours.summary().trainingCost())
        .isCloseTo(mllib.trainingCost(), within(1e-9 + 1e-6 * mllib.trainingCost()));
    for (int i = 0; i < start.length; i++) {
      assertThat(centersOf(ours)[i])
          .containsExactly(mllib.clusterCenters()[i].toArray(), within(1e-5));
    }
  }

  private static org.apache.spark.mllib.clustering.KMeansModel mllibFrom(
      double[][] start, KMeans like, RandomVectors data, boolean weighted) {
    List<Tuple2<org.apache.spark.mllib.linalg.Vector, Object>> rows = new ArrayList<>();
    for (int i = 0; i < data.rows().length; i++) {
      rows.add(new Tuple2<>(Vectors.dense(data.rows()[i]), weighted ? data.weights()[i] : 1.0));
    }
    return new org.apache.spark.mllib.clustering.KMeans()
        .setK(start.length)
        .setInitialModel(
            new org.apache.spark.mllib.clustering.KMeansModel(
                Stream.of(start).map(Vectors::dense).toList()))
        .setMaxIterations(like.getMaxIter())
        .setEpsilon(like.getTol())
        .setDistanceMeasure(like.getDistanceMeasure())
        .runWithWeight(
            JavaSparkContext.fromSparkContext(TestCluster.shared().sparkContext())
                .parallelize(rows, 1)
                .rdd(),
            false,
            Option.empty());
  }

  /** After one iteration, the cost is that of the first centers. */
  @Test
  @Tag("slow")
  void itsFirstCentersCostWhatMllibsDo() {
    Dataset<Row> rows =
        RandomVectors.of(new Random(5), Form.DENSE, 1500, 6, 80)
            .toDataset(TestCluster.shared(), 2)
            .cache();
    int seeds = Integer.getInteger("test.cases", 3);
    ToDoubleFunction<org.apache.spark.ml.clustering.KMeans> meanCost =
        estimator ->
            IntStream.range(0, seeds)
                .mapToDouble(
                    seed ->
                        estimator
                            .setK(40)
                            .setMaxIter(1)
                            .setSeed(seed)
                            .fit(rows)
                            .summary()
                            .trainingCost())
                .average()
                .orElseThrow();

    double mllib = meanCost.applyAsDouble(new org.apache.spark.ml.clustering.KMeans());

    assertThat(meanCost.applyAsDouble(new KMeans().setRanks(2)))
        .isCloseTo(mllib, withinPercentage(10));
    assertThat(meanCost.applyAsDouble(new KMeans().setRanks(2).setInitMode("random")))
        .isGreaterThan(1.2 * mllib);
    rows.unpersist();
  }

  @Test
  @Tag("versions")
  void fewDistinctRowsGiveFewerCentersInMllibsOwnModel(@TempDir Path directory) throws IOException {
    Dataset<Row> rows =
        TestCluster.shared()
            .range(0, 9, 1, 2)
            .selectExpr("array(if(id % 3 = 2, 1f, 0f), 7f) point");
    String path = directory.resolve("estimator").toString();
    new KMeans().setRanks(2).setK(5).setFeaturesCol("point").setPredictionCol("cluster").save(path);
    KMeans estimator = KMeans.load(path).copy(ParamMap.empty());
    assertThat(estimator.getRanks()).isEqualTo(2);

    for (String mode : List.of("k-means||", "random")) {
      KMeansModel model =
          estimator.setInitMode(mode).setK(mode.equals("random") ? 20 : 5).fit(rows);

      assertThat(model).isExactlyInstanceOf(KMeansModel.class);
      assertThat(model.parent()).isSameAs(estimator);
      assertThat(Arrays.asList(centersOf(model)))
          .containsExactlyInAnyOrder(new double[] {0, 7}, new double[] {1, 7});
      assertThat(model.summary().trainingCost()).isZero();
      assertThat(model.summary().predictions().columns()).containsExactly("point", "cluster");
      assertThat(model.summary().clusterSizes()).hasSize(estimator.getK()).containsOnly(0, 3, 6);
    }
  }

  @ParameterizedTest
  @Tag("slow")
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          array(1d, if(id = 3, double('nan'), id)) | 1                  | true  | euclidean
          if(id = 3, null, array(1d, id))          | 1                  | true  | euclidean
          array(1d, id)                            | if(id = 0, -1, 1)  | true  | euclidean
          array(1d, id)                            | nullif(id, 2)      | true  | euclidean
          array_repeat(1d + id, 1 + int(id div 3)) | 1                  | true  | euclidean
          array(0d, id)                            | 1                  | true  | cosine
          array(1d, id)                            | 1                  | false | euclidean
          """)
  void badRowsGetMllibsError(String features, String weight, String filter, String measure) {
    Dataset<Row> rows =
        TestCluster.shared()
            .range(0, 4, 1, 1)
            .where(filter)
            .selectExpr(features + " features", weight + " w");
    Throwable mllib =
        catchThrowable(
            () ->
                new org.apache.spark.ml.clustering.KMeans()
                    .setWeightCol("w")
                    .setDistanceMeasure(measure)
                    .fit(rows));

    assertThatThrownBy(
            () -> new KMeans().setRanks(2).setWeightCol("w").setDistanceMeasure(measure).fit(rows))
        .hasSameClassAs(mllib)
        .satisfies(ours -> assertThat(rootMessage(ours)).isEqualTo(rootMessage(mllib)));
  }

  /** Some messages have the number of an RDD. */
  private static String rootMessage(Throwable error) {
    return ExceptionUtils.getRootCauseMessage(error).replaceAll("\\d+", "0");
  }
}
