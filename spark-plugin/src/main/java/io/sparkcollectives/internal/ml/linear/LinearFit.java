package io.sparkcollectives.internal.ml.linear;

import io.sparkcollectives.internal.ml.ColumnCheck;
import io.sparkcollectives.internal.ml.Fit;
import io.sparkcollectives.internal.ml.linear.LinearTrainer.LinearOutcome;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.sql.Dataset;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;

/** The driver's side of a linear regression: from MLlib's Params to MLlib's model. */
public final class LinearFit {
  private static final Logger LOG = LoggerFactory.getLogger(LinearFit.class);

  static final ColumnCheck LABEL = new ColumnCheck("label", "finite", Double::isFinite);

  private LinearFit() {}

  /**
   * Fits a model, and gives it its summary.
   *
   * @param mllibFit is run only for rows that it will refuse, for the sake of its error
   */
  public static LinearRegressionModel run(
      LinearRegression params, Dataset<?> dataset, Runnable mllibFit) {
    LinearOutcome outcome =
        LabeledRows.fit(params, dataset, LABEL).onInvalidInput(mllibFit).run(trainer(params));
    outcome.warnings().forEach(warning -> LOG.warn("{}: {}", params.uid(), warning));

    LinearSolution solution = outcome.solution();
    Vector dense = Vectors.dense(solution.coefficients());
    // MLlib's normal solver leaves even a vector of zeros dense.
    Vector coefficients = outcome.normal() ? dense : dense.compressed();
    LinearRegressionModel model =
        new LinearRegressionModel(
            params.uid(), coefficients, solution.intercept(), solution.scale());
    params.copyValues(model, ParamMap.empty());
    model.setSummary(
        Option.apply(RegressionSummaries.of(model, dataset, solution, outcome.metrics())));
    return model;
  }

  static LinearTrainer trainer(LinearRegression params) {
    return new LinearTrainer(
        Fit.isWeighted(params),
        params.getSolver(),
        params.getLoss().equals("huber"),
        params.getEpsilon(),
        params.getFitIntercept(),
        new Regularization(
            params.getRegParam(), params.getElasticNetParam(), params.getStandardization()),
        params.getMaxIter(),
        params.getTol());
  }
}
