package io.sparkcollectives.internal.ml.linear;

import static java.util.Map.entry;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.ml.Fit;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.lang.reflect.Parameter;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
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
 * So its fields are set as deserialization would set them, unless this Spark has one that is not
 * known here.
 */
final class RegressionSummaries {
  /** The fields that are not final are lazy values, which the summary computes itself. */
  private static final List<Field> FIELDS =
      Stream.of(LinearRegressionSummary.class, LinearRegressionTrainingSummary.class)
          .flatMap(type -> Stream.of(type.getDeclaredFields()))
          .filter(field -> Modifier.isFinal(field.getModifiers()))
          .filter(field -> !Modifier.isStatic(field.getModifiers()))
          .toList();

  private RegressionSummaries() {}

  static LinearRegressionTrainingSummary of(
      LinearRegressionModel model,
      Dataset<?> dataset,
      LinearSolution solution,
      FitMetrics metrics) {
    Map<String, Object> values = values(model, dataset, solution, metrics);
    return knowsAllFields(values) ? filled(values) : constructed(values);
  }

  /** Returns the values of the fields and of the constructor's parameters, by name. */
  static Map<String, Object> values(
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

    return Map.ofEntries(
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
        entry("model", predicting._1()),
        entry("weightCol", Fit.isWeighted(model) ? model.getWeightCol() : ""),
        entry("numFeatures", features),
        entry("fitIntercept", model.getFitIntercept()),
        entry("coefficientArray", estimates));
  }

  static boolean knowsAllFields(Map<String, Object> values) {
    return FIELDS.stream().map(Field::getName).allMatch(values::containsKey);
  }

  private static LinearRegressionTrainingSummary filled(Map<String, Object> values) {
    LinearRegressionTrainingSummary summary =
        new ObjenesisStd(false).newInstance(LinearRegressionTrainingSummary.class);
    for (Field field : FIELDS) {
      field.setAccessible(true);
      try {
        field.set(summary, values.get(field.getName()));
      } catch (IllegalAccessException e) {
        throw new IllegalStateException("Cannot set " + field + ".", e);
      }
    }
    // The count is lazy, and must be there before serialization drops the metrics.
    summary.numInstances();
    return summary;
  }

  /** Runs MLlib's job. The constructor's parameters differ between releases. */
  static LinearRegressionTrainingSummary constructed(Map<String, Object> values) {
    Constructor<?> constructor = LinearRegressionTrainingSummary.class.getConstructors()[0];
    Object[] arguments =
        Stream.of(constructor.getParameters())
            .map(Parameter::getName)
            .map(
                name -> requireNonNull(values.get(name), "This Spark's summary also needs " + name))
            .toArray();
    try {
      return (LinearRegressionTrainingSummary) constructor.newInstance(arguments);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException("MLlib cannot make the model's summary.", e);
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
