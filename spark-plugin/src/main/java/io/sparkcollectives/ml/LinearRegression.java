package io.sparkcollectives.ml;

import io.sparkcollectives.internal.ml.linear.LinearFit;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.sql.Dataset;

/**
 * MLlib's linear regression, with all passes over the rows in one stage. It minimizes the same
 * objective with the same solvers, and returns MLlib's model.
 */
public class LinearRegression extends org.apache.spark.ml.regression.LinearRegression
    implements HasRanks {
  private static final long serialVersionUID = 1L;

  public LinearRegression() {}

  public LinearRegression(String uid) {
    super(uid);
  }

  /** Returns a reader of saved estimators. */
  public static MLReader<org.apache.spark.ml.regression.LinearRegression> read() {
    return new DefaultParamsReader<>();
  }

  /** Reads an estimator that this class has saved. */
  public static LinearRegression load(String path) {
    return (LinearRegression) read().load(path);
  }

  @Override
  public LinearRegressionModel train(Dataset<?> dataset) {
    return LinearFit.run(this, dataset, () -> super.train(dataset));
  }

  @Override
  public LinearRegression copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  /** Sets the number of ranks, all of which need a task slot at once. */
  public LinearRegression setRanks(int value) {
    set(ranks(), value);
    return this;
  }

  /** Returns the number of ranks, which must have been set. */
  public int getRanks() {
    return (Integer) getOrDefault(ranks());
  }

  // In Java, MLlib's setters would return MLlib's type.

  @Override
  public LinearRegression setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public LinearRegression setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public LinearRegression setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public LinearRegression setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public LinearRegression setRegParam(double value) {
    super.setRegParam(value);
    return this;
  }

  @Override
  public LinearRegression setElasticNetParam(double value) {
    super.setElasticNetParam(value);
    return this;
  }

  @Override
  public LinearRegression setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public LinearRegression setTol(double value) {
    super.setTol(value);
    return this;
  }

  @Override
  public LinearRegression setFitIntercept(boolean value) {
    super.setFitIntercept(value);
    return this;
  }

  @Override
  public LinearRegression setStandardization(boolean value) {
    super.setStandardization(value);
    return this;
  }

  @Override
  public LinearRegression setAggregationDepth(int value) {
    super.setAggregationDepth(value);
    return this;
  }

  @Override
  public LinearRegression setMaxBlockSizeInMB(double value) {
    super.setMaxBlockSizeInMB(value);
    return this;
  }

  @Override
  public LinearRegression setSolver(String value) {
    super.setSolver(value);
    return this;
  }

  @Override
  public LinearRegression setLoss(String value) {
    super.setLoss(value);
    return this;
  }

  @Override
  public LinearRegression setEpsilon(double value) {
    super.setEpsilon(value);
    return this;
  }
}
