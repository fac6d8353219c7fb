package io.sparkcollectives.ml;

import static io.sparkcollectives.ml.MllibComparison.assertClose;
import static io.sparkcollectives.ml.MllibComparison.assertSame;
import static io.sparkcollectives.ml.MllibComparison.inMllib;
import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.testing.RegressionData;
import io.sparkcollectives.testing.TestCluster;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.linalg.Matrices;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.TestFactory;

/**
 * Fits random data with random Params, here and in MLlib. A case's number picks its optimizer, and
 * seeds the rest. Fits are short, since each of MLlib's iterations is a job, but the objective must
 * agree after every one.
 */
@Tag("contract")
class RegressionPropertyTest {
  @TestFactory
  @Tag("versions")
  Stream<DynamicTest> eachOptimizerTakesMllibsSteps() {
    return cases(0, 4);
  }

  @TestFactory
  @Tag("soak")
  Stream<DynamicTest> inManyCases() {
    return cases(4, Integer.getInteger("test.cases", 300));
  }

  private static Stream<DynamicTest> cases(int from, int to) {
    return IntStream.range(from, to)
        .boxed()
        .flatMap(
            i ->
                Stream.of(
                    DynamicTest.dynamicTest("logistic " + i, () -> logistic(i)),
                    DynamicTest.dynamicTest("linear " + i, () -> linear(i))));
  }

  private static void logistic(int number) {
    Random random = new Random(new Random(number).nextLong());
    int classes = number % 2 == 0 ? 2 : 3 + random.nextInt(4);
    int width = 1 + random.nextInt(24);
    RegressionData data = RegressionData.of(random, 200 + random.nextInt(600), width, classes);
    boolean multinomial = classes > 2 || random.nextInt(4) == 0;
    LogisticRegression ours =
        new LogisticRegression()
            .setRanks(1 + random.nextInt(TestCluster.SHARED_EXECUTORS))
            .setFamily(random.nextBoolean() && classes > 2 ? "auto" : familyName(multinomial))
            .setFitIntercept(random.nextInt(4) > 0)
            .setStandardization(random.nextBoolean())
            .setRegParam(random.nextInt(3) == 0 ? 0 : random.nextDouble(0.001, 0.1))
            .setMaxIter(random.nextInt(3, 7))
            .setTol(random.nextInt(4) == 0 ? 0.05 : 1e-6);
    if (random.nextBoolean()) {
      ours.setWeightCol("weight");
    }
    if (random.nextBoolean()) {
      ours.setThresholds(random.doubles(classes, 0.2, 0.8).toArray());
    }
    if (number % 3 == 1) {
      ours.setRegParam(random.nextDouble(0.001, 0.05))
          .setElasticNetParam(Math.min(1, random.nextDouble(0.1, 1.3)));
    } else if (number % 3 == 2) {
      bound(ours, random, multinomial ? classes : 1, width);
    }

    Dataset<Row> rows = data.toDataset(TestCluster.shared(), 1 + random.nextInt(5));
    LogisticRegressionModel model = ours.fit(rows);
    LogisticRegressionModel expected = inMllib(ours).fit(data.toDataset(rows.sparkSession(), 1));

    assertSame(model, expected);
    assertThat(model.parent()).isSameAs(ours);
    if (number % 4 == 0) {
      assertClose(
          "accuracy", new double[] {model.summary().accuracy()}, expected.summary().accuracy());
    }
  }

  private static String familyName(boolean multinomial) {
    return multinomial ? "Multinomial" : "binomial";
  }

  private static void bound(LogisticRegression estimator, Random random, int outputs, int width) {
    estimator.setLowerBoundsOnCoefficients(
        Matrices.dense(
            outputs, width, random.doubles((long) outputs * width, -0.2, 0.02).toArray()));
    if (random.nextBoolean()) {
      estimator.setUpperBoundsOnCoefficients(
          Matrices.dense(
              outputs, width, random.doubles((long) outputs * width, 0.03, 0.2).toArray()));
    }
    if (estimator.getFitIntercept() && random.nextBoolean()) {
      estimator.setUpperBoundsOnIntercepts(Vectors.dense(random.doubles(outputs, -1, 1).toArray()));
    }
  }

  private static void linear(int number) {
    Random random = new Random(new Random(-1 - number).nextLong());
    RegressionData data =
        RegressionData.of(random, 200 + random.nextInt(600), 1 + random.nextInt(24), 0);
    LinearRegression ours =
        new LinearRegression()
            .setRanks(1 + random.nextInt(TestCluster.SHARED_EXECUTORS))
            .setFitIntercept(random.nextInt(4) > 0)
            .setStandardization(random.nextBoolean())
            .setRegParam(random.nextInt(3) == 0 ? 0 : random.nextDouble(0.01, 1))
            .setMaxIter(random.nextInt(3, 7))
            .setTol(random.nextInt(4) == 0 ? 0.05 : 1e-6);
    if (random.nextBoolean()) {
      ours.setWeightCol("weight");
    }
    switch (number % 5) {
      case 0 -> ours.setSolver(random.nextBoolean() ? "auto" : "normal");
      case 1 -> withL1(ours, random);
      case 2 -> ours.setLoss("huber").setEpsilon(random.nextDouble(1.1, 2));
      case 3 -> withL1(ours, random).setSolver("l-bfgs");
      default -> ours.setSolver("l-bfgs");
    }

    Dataset<Row> rows = data.toDataset(TestCluster.shared(), 1 + random.nextInt(5));
    LinearRegressionModel model = ours.fit(rows);
    LinearRegressionModel expected = inMllib(ours).fit(data.toDataset(rows.sparkSession(), 1));

    assertSame(model, expected);
    if (expected.summary().totalIterations() == 0 && number % 5 == 0) {
      assertClose("t", model.summary().tValues(), expected.summary().tValues());
    }
  }

  private static LinearRegression withL1(LinearRegression estimator, Random random) {
    return estimator
        .setRegParam(random.nextDouble(0.01, 0.3))
        .setElasticNetParam(Math.min(1, random.nextDouble(0.1, 1.3)));
  }
}
