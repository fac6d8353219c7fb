package io.sparkcollectives.ml;

import io.sparkcollectives.internal.linalg.Eigenpairs;
import io.sparkcollectives.internal.ml.Fit;
import io.sparkcollectives.internal.ml.pca.Covariance;
import io.sparkcollectives.internal.ml.pca.PcaTrainer;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.ml.linalg.DenseVector;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.sql.Dataset;

/**
 * MLlib's principal component analysis, for up to 16,384 features. The ranks find the covariance in
 * one stage, and the driver its first axes.
 *
 * <p>An axis has two directions, of which MLlib returns either. Here its largest weight is
 * positive.
 */
public class PCA extends org.apache.spark.ml.feature.PCA implements HasRanks {
  private static final long serialVersionUID = 1L;

  public PCA() {}

  public PCA(String uid) {
    super(uid);
  }

  /** Returns a reader of saved estimators. */
  public static MLReader<org.apache.spark.ml.feature.PCA> read() {
    return new DefaultParamsReader<>();
  }

  /** Reads an estimator that this class has saved. */
  public static PCA load(String path) {
    return (PCA) read().load(path);
  }

  @Override
  public PCAModel fit(Dataset<?> dataset) {
    transformSchema(dataset.schema(), true);
    int k = getK();
    Covariance covariance = new Fit(this, dataset, getInputCol()).run(new PcaTrainer(k));
    Eigenpairs found = covariance.components(k);
    DenseMatrix axes = new DenseMatrix(covariance.mean().length, k, found.vectors());
    return copyValues(
        new PCAModel(uid(), axes, new DenseVector(found.values())).setParent(this),
        ParamMap.empty());
  }

  @Override
  public PCA copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  /** Sets the number of ranks, all of which need a task slot at once. */
  public PCA setRanks(int value) {
    set(ranks(), value);
    return this;
  }

  /** Returns the number of ranks, which must have been set. */
  public int getRanks() {
    return (Integer) getOrDefault(ranks());
  }

  // In Java, MLlib's setters would return MLlib's type.

  @Override
  public PCA setInputCol(String value) {
    super.setInputCol(value);
    return this;
  }

  @Override
  public PCA setOutputCol(String value) {
    super.setOutputCol(value);
    return this;
  }

  @Override
  public PCA setK(int value) {
    super.setK(value);
    return this;
  }
}
