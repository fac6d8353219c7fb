package io.sparkcollectives.internal.ml.linear;

import io.sparkcollectives.internal.ml.ColumnCheck;
import io.sparkcollectives.internal.ml.Fit;
import io.sparkcollectives.internal.ml.linear.LogisticTrainer.InitialModel;
import io.sparkcollectives.internal.ml.linear.LogisticTrainer.LogisticSolution;
import java.util.Locale;
import org.apache.spark.ml.classification.BinaryLogisticRegressionTrainingSummaryImpl;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.classification.LogisticRegressionTrainingSummary;
import org.apache.spark.ml.classification.LogisticRegressionTrainingSummaryImpl;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.MetadataUtils;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;

/** The driver's side of a logistic regression: from MLlib's Params to MLlib's model. */
public final class LogisticFit {
  private static final Logger LOG = LoggerFactory.getLogger(LogisticFit.class);

  static final ColumnCheck LABEL =
      new ColumnCheck(
          "label",
          "a whole number from 0 on",
          label -> label >= 0 && label < Integer.MAX_VALUE && label == Math.rint(label));

  private LogisticFit() {}

  /**
   * Fits a model, and gives it its summary.
   *
   * @param mllibFit is run only for rows that it will refuse, for the sake of its error
   */
  public static LogisticRegressionModel run(
      LogisticRegression params,
      @Nullable LogisticRegressionModel initial,
      Dataset<?> dataset,
      Runnable mllibFit) {
    LogisticSolution solution =
        LabeledRows.fit(params, dataset, LABEL)
            .onInvalidInput(mllibFit)
            .run(trainer(params, initial, dataset));
    solution.warnings().forEach(warning -> LOG.warn("{}: {}", params.uid(), warning));

    int outputs = solution.intercepts().length;
    double[] coefficients = solution.coefficients();
    LogisticRegressionModel model =
        new LogisticRegressionModel(
            params.uid(),
            new DenseMatrix(outputs, coefficients.length / outputs, coefficients, true)
                .compressedRowMajor(),
            Vectors.dense(solution.intercepts()).compressed(),
            solution.classes(),
            solution.multinomial());
    params.copyValues(model, ParamMap.empty());
    model.setSummary(Option.apply(summary(model, dataset, solution.history())));
    return model;
  }

  static LogisticTrainer trainer(
      LogisticRegression params, @Nullable LogisticRegressionModel initial, Dataset<?> dataset) {
    Option<Object> classes =
        MetadataUtils.getNumClasses(dataset.schema().apply(params.getLabelCol()));
    return new LogisticTrainer(
        Fit.isWeighted(params),
        params.getFamily().toLowerCase(Locale.ROOT),
        classes.isDefined() ? (Integer) classes.get() : 0,
        params.isDefined(params.thresholds()) ? params.getThresholds().length : 0,
        params.getFitIntercept(),
        new Regularization(
            params.getRegParam(), params.getElasticNetParam(), params.getStandardization()),
        new Bounds(
            ifSet(params, params.lowerBoundsOnCoefficients()),
            ifSet(params, params.lowerBoundsOnIntercepts()),
            Double.NEGATIVE_INFINITY),
        new Bounds(
            ifSet(params, params.upperBoundsOnCoefficients()),
            ifSet(params, params.upperBoundsOnIntercepts()),
            Double.POSITIVE_INFINITY),
        initial == null
            ? null
            : new InitialModel(
                initial.coefficientMatrix(), initial.interceptVector(), initial.getFitIntercept()),
        params.getMaxIter(),
        params.getTol());
  }

  private static <T> @Nullable T ifSet(LogisticRegression params, Param<T> param) {
    return params.isSet(param) ? params.getOrDefault(param) : null;
  }

  /** Its metrics are lazy, so no rows are read here. */
  private static LogisticRegressionTrainingSummary summary(
      LogisticRegressionModel model, Dataset<?> dataset, double[] history) {
    var predicting = model.findSummaryModel();
    Dataset<Row> predictions = predicting._1().transform(dataset);
    // MLlib's summaries take a name that the Dataset lacks to mean equal weights.
    String weights = model.isDefined(model.weightCol()) ? model.getWeightCol() : "weightCol";
    String label = model.getLabelCol();
    String features = model.getFeaturesCol();
    return model.numClasses() <= 2
        ? new BinaryLogisticRegressionTrainingSummaryImpl(
            predictions, predicting._2(), predicting._3(), label, features, weights, history)
        : new LogisticRegressionTrainingSummaryImpl(
            predictions, predicting._2(), predicting._3(), label, features, weights, history);
  }
}
