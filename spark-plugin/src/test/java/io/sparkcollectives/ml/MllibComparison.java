package io.sparkcollectives.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import java.util.Arrays;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegressionTrainingSummary;

/** Compares the regressions' models with MLlib's. Both take the same steps, but for rounding. */
final class MllibComparison {
  /** MLlib's default tolerance, here as a share of the largest number of an array. */
  private static final double TOLERANCE = 1e-6;

  private MllibComparison() {}

  static org.apache.spark.ml.classification.LogisticRegression inMllib(LogisticRegression ours) {
    return ours.copyValues(
        new org.apache.spark.ml.classification.LogisticRegression(ours.uid()), ParamMap.empty());
  }

  static org.apache.spark.ml.regression.LinearRegression inMllib(LinearRegression ours) {
    return ours.copyValues(
        new org.apache.spark.ml.regression.LinearRegression(ours.uid()), ParamMap.empty());
  }

  static void assertSame(LogisticRegressionModel ours, LogisticRegressionModel theirs) {
    assertThat(ours.explainParams()).isEqualTo(theirs.explainParams());
    assertThat(ours.numClasses()).isEqualTo(theirs.numClasses());
    assertThat(ours.summary()).hasSameClassAs(theirs.summary());
    assertClose("history", ours.summary().objectiveHistory(), theirs.summary().objectiveHistory());
    assertClose(
        "coefficients", ours.coefficientMatrix().toArray(), theirs.coefficientMatrix().toArray());
    assertClose("intercepts", ours.interceptVector().toArray(), theirs.interceptVector().toArray());
  }

  static void assertSame(LinearRegressionModel ours, LinearRegressionModel theirs) {
    assertThat(ours.explainParams()).isEqualTo(theirs.explainParams());
    LinearRegressionTrainingSummary found = ours.summary();
    LinearRegressionTrainingSummary expected = theirs.summary();
    assertClose("history", found.objectiveHistory(), expected.objectiveHistory());
    assertClose("coefficients", ours.coefficients().toArray(), theirs.coefficients().toArray());
    double[] numbers = numbersOf(ours);
    double[] expectedNumbers = numbersOf(theirs);
    for (int i = 0; i < numbers.length; i++) {
      assertClose("number " + i, new double[] {numbers[i]}, expectedNumbers[i]);
    }
  }

  private static double[] numbersOf(LinearRegressionModel model) {
    LinearRegressionTrainingSummary summary = model.summary();
    return new double[] {
      model.intercept(),
      model.scale(),
      summary.totalIterations(),
      summary.numInstances(),
      summary.degreesOfFreedom(),
      summary.explainedVariance(),
      summary.meanAbsoluteError(),
      summary.meanSquaredError(),
      summary.rootMeanSquaredError(),
      summary.r2(),
      summary.r2adj()
    };
  }

  static void assertClose(String what, double[] found, double... expected) {
    double largest =
        Arrays.stream(expected).map(Math::abs).filter(Double::isFinite).max().orElse(0);
    assertThat(found)
        .as(what)
        .containsExactly(expected, within(TOLERANCE * Math.max(largest, 0.01)));
  }
}
