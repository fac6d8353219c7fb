package io.sparkcollectives.ml;

import static io.sparkcollectives.ml.MllibComparison.assertClose;
import static io.sparkcollectives.ml.MllibComparison.assertSame;
import static io.sparkcollectives.ml.MllibComparison.inMllib;
import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.lit;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.sparkcollectives.testing.RegressionData;
import io.sparkcollectives.testing.TestCluster;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.apache.commons.lang3.SerializationUtils;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.attribute.NominalAttribute;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.linalg.Matrices;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegressionTrainingSummary;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** What random data does not bring about: bad rows, degenerate ones, and the whole summary. */
@Tag("contract")
@Tag("slow")
class RegressionEdgesTest {
  private static final Vector POINT = Vectors.dense(1, 2);

  private final SparkSession spark = TestCluster.shared();

  private static LogisticRegression logistic() {
    return new LogisticRegression().setRanks(2).setWeightCol("weight").setMaxIter(3);
  }

  private static LinearRegression linear() {
    return new LinearRegression().setRanks(2).setWeightCol("weight").setMaxIter(3);
  }

  /** Returns a few good rows of two classes, and then these. */
  private Dataset<Row> goodRowsAnd(Row... others) {
    List<Row> rows = new ArrayList<>();
    for (int i = 0; i < 6; i++) {
      rows.add(RowFactory.create(Vectors.dense(i, i * i % 5), 1.0, i % 2.0));
    }
    rows.addAll(List.of(others));
    return spark.createDataFrame(rows, RegressionData.SCHEMA).coalesce(1);
  }

  private void assertRefused(Estimator<?> estimator, Dataset<Row> rows, String message) {
    Throwable error = catchThrowable(() -> estimator.fit(rows));

    assertThat(error).hasStackTraceContaining(message);
    assertThat(ExceptionUtils.getThrowableList(error))
        .noneMatch(cause -> cause.getClass().getName().startsWith("io.sparkcollectives"));
  }

  @Test
  void badRowsGetMllibsErrors() {
    Vector nan = Vectors.sparse(2, new int[] {1}, new double[] {Double.NaN});
    assertRefused(
        logistic(), goodRowsAnd(RowFactory.create(nan, 0.0, 1.0)), "values MUST NOT be NaN");
    assertRefused(
        logistic(), goodRowsAnd(RowFactory.create(POINT, 1.0, 0.5)), "Labels MUST be Integers");
    assertRefused(
        logistic(), goodRowsAnd(RowFactory.create(POINT, 1.0, -1.0)), "Labels MUST be in [0,");
    assertRefused(
        linear(), goodRowsAnd(RowFactory.create(POINT, 1.0, null)), "Labels MUST NOT be Null");
    assertRefused(
        linear(), goodRowsAnd(RowFactory.create(POINT, -1.0, 1.0)), "Weights MUST NOT be Negative");
    assertRefused(logistic(), goodRowsAnd().where("label > 1"), "Nothing has been added");
    assertRefused(
        linear(), goodRowsAnd().withColumn("weight", lit(0)), "Sum of weights cannot be zero");
  }

  @Test
  void paramsThatDoNotFitTheRowsGetMllibsErrors() {
    Dataset<Row> threeClasses = goodRowsAnd(RowFactory.create(POINT, 1.0, 2.0));
    assertRefused(logistic().setFamily("binomial"), threeClasses, "only supports 1 or 2");
    assertRefused(
        logistic().setThresholds(new double[] {1, 1}), threeClasses, "non-matching numClasses");
    assertRefused(
        logistic().setLowerBoundsOnCoefficients(Matrices.zeros(1, 2)),
        threeClasses,
        "The shape of");
    assertRefused(
        linear().setFitIntercept(false).setRegParam(1),
        goodRowsAnd().withColumn("label", lit(2)),
        "cannot be regularized");
  }

  @Test
  void constantLabelsNeedNoOptimizer() {
    Dataset<Row> twos = goodRowsAnd().withColumn("label", lit(2));
    LogisticRegression logistic = logistic();
    LinearRegression linear = linear();

    assertSame(logistic.fit(twos), inMllib(logistic).fit(twos));
    assertSame(linear.fit(twos), inMllib(linear).fit(twos));
  }

  @Test
  void aRankWithoutRowsAndAClassWithoutRowsAndAFirstModel() {
    Dataset<Row> rows =
        goodRowsAnd(RowFactory.create(POINT, 0.0, 7.0))
            .withColumn(
                "label",
                col("label").cast("int"),
                NominalAttribute.defaultAttr().withNumValues(3).toMetadata());
    // The second partition, and so the second rank, is empty.
    Dataset<Row> uneven = rows.union(rows.where("rand() < 0"));
    LogisticRegression ours = logistic().setRegParam(0.1);
    LogisticRegressionModel first = inMllib(ours).fit(rows);
    assertThat(first.numClasses()).isEqualTo(3);

    assertSame(ours.fit(uneven), first);
    assertSame(
        ours.setInitialModel(first).fit(uneven), inMllib(ours).setInitialModel(first).fit(rows));
  }

  @Test
  void aLinearSummaryHasAllOfMllibsMembersAndSurvivesSerialization() {
    RegressionData data = RegressionData.of(new Random(1), 100, 3, 0);
    for (double[] row : data.vectors().rows()) {
      // A constant feature, whose standard error is infinite.
      row[2] = 0;
    }
    Dataset<Row> rows = data.toDataset(spark, 1);
    LinearRegression ours = linear().setRegParam(0.1);
    LinearRegressionModel model = ours.fit(rows);
    LinearRegressionModel theirs = inMllib(ours).fit(rows);
    LinearRegressionTrainingSummary summary = model.summary();
    LinearRegressionTrainingSummary expected = theirs.summary();

    assertClose("p", summary.pValues(), expected.pValues());
    assertClose("deviance", summary.devianceResiduals(), expected.devianceResiduals());
    assertThat(summary.predictions().schema()).isEqualTo(expected.predictions().schema());
    assertSame(SerializationUtils.roundtrip(model), theirs);
  }
}
