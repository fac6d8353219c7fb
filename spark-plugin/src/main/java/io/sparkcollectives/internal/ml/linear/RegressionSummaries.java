package io.sparkcollectives.internal.ml.linear;

import static java.util.Map.entry;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Map;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegressionSummary;
import org.apache.spark.ml.regression.LinearRegressionTrainingSummary;
import org.apache.spark.mllib.evaluation.RegressionMetrics;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.objenesis.ObjenesisStd;
import scala.Tuple2;

/**
 * Makes MLlib's summary of a linear regression from the metrics that the ranks computed.
 *
 * <p>Its constructor would read all rows again, in a job that takes about as long as the whole fit.
 * So its fields are set as deserialization would set them.
 */
final class RegressionSummaries {
  private RegressionSummaries() {}

  static LinearRegressionTrainingSummary of(
      LinearRegressionModel model,
      Dataset<?> dataset,
      LinearSolution solution,
      FitMetrics metrics) {
    Tuple2<LinearRegressionModel, String> predicting = model.findSummaryModelAndPredictionCol();
    int features = model.numFeatures();
    int intercepts = model.getFitIntercept() ? 1 : 0;
    long freedom = metrics.rows() - features - intercepts;
    double[] estimates = Arrays.copyOf(solution.coefficients(), features + intercepts);
    Arrays.fill(estimates, features, estimates.length, solution.intercept());

    Map<String, Object> values =
        Map.ofEntries(
            entry("predictions", predicting._1().transform(dataset)),
            entry("predictionCol", predicting._2()),
            entry("labelCol", model.getLabelCol()),
            entry("featuresCol", model.getFeaturesCol()),
            entry("diagInvAtWA", solution.inverseDiagonal()),
            entry("objectiveHistory", solution.history()),
            entry("totalIterations", solution.history().length - 1),
            entry("metrics", new RowCount(metrics.rows())),
            entry("explainedVariance", metrics.explainedVariance()),
            entry("meanAbsoluteError", metrics.meanAbsoluteError()),
            entry("meanSquaredError", metrics.meanSquaredError()),
            entry("rootMeanSquaredError", Math.sqrt(metrics.meanSquaredError())),
            entry("r2", metrics.r2()),
            entry("r2adj", 1 - (1 - metrics.r2()) * (metrics.rows() - intercepts) / freedom),
            entry("degreesOfFreedom", freedom),
            // Before Spark 4.1 a summary holds its model, and since then these four parts of it.
            entry("privateModel", predicting._1()),
            entry("weightCol", LabeledRows.weightColumn(model)),
            entry("numFeatures", features),
            entry("fitIntercept", model.getFitIntercept()),
            entry("coefficientArray", estimates));

    LinearRegressionTrainingSummary summary =
        new ObjenesisStd(false).newInstance(LinearRegressionTrainingSummary.class);
    fill(summary, LinearRegressionSummary.class, values);
    fill(summary, LinearRegressionTrainingSummary.class, values);
    // The count is lazy, and must be there before serialization drops the metrics.
    summary.numInstances();
    return summary;
  }

  /** Sets all final fields. The others are lazy values, which the summary computes itself. */
  private static void fill(Object summary, Class<?> type, Map<String, Object> values) {
    for (Field field : type.getDeclaredFields()) {
      if (!Modifier.isFinal(field.getModifiers()) || Modifier.isStatic(field.getModifiers())) {
        continue;
      }
      Object value = values.get(field.getName());
      if (value == null) {
        throw new UnsupportedOperationException(
            "LinearRegression does not support this release of Spark, whose summary has the field "
                + field.getName()
                + ". Use MLlib's estimator.");
      }
      field.setAccessible(true);
      try {
        field.set(summary, value);
      } catch (IllegalAccessException e) {
        throw new IllegalStateException("Cannot set " + field + ".", e);
      }
    }
  }

  /** All that a summary asks of its metrics once it has been made. */
  private static final class RowCount extends RegressionMetrics {
    private final long rows;

    RowCount(long rows) {
      super((RDD<Tuple2<Object, Object>>) null);
      this.rows = rows;
    }

    @Override
    public long count() {
      return rows;
    }
  }
}
