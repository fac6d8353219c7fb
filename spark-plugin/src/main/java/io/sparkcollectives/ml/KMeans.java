package io.sparkcollectives.ml;

import io.sparkcollectives.internal.ml.ColumnCheck;
import io.sparkcollectives.internal.ml.Fit;
import io.sparkcollectives.internal.ml.kmeans.KMeansTrainer;
import java.util.stream.Stream;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.clustering.KMeansSummary;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.mllib.linalg.Vector;
import org.apache.spark.mllib.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import scala.Option;

/**
 * MLlib's k-means, with all of its iterations in one stage.
 *
 * <p>As there, the first centers follow from the seed and from how the rows are partitioned, but
 * they are not the ones that MLlib would draw. {@code solver} and {@code maxBlockSizeInMB} only
 * tune how MLlib computes, and change nothing here.
 */
public class KMeans extends org.apache.spark.ml.clustering.KMeans implements HasRanks {
  private static final long serialVersionUID = 1L;

  public KMeans() {}

  public KMeans(String uid) {
    super(uid);
  }

  /** Returns a reader of saved estimators. */
  public static MLReader<org.apache.spark.ml.clustering.KMeans> read() {
    return new DefaultParamsReader<>();
  }

  /** Reads an estimator that this class has saved. */
  public static KMeans load(String path) {
    return (KMeans) read().load(path);
  }

  @Override
  public KMeansModel fit(Dataset<?> dataset) {
    transformSchema(dataset.schema(), true);
    Fit fit = new Fit(this, dataset, getFeaturesCol()).onInvalidInput(() -> super.fit(dataset));
    boolean weighted = Fit.isWeighted(this);
    if (weighted) {
      fit.column(getWeightCol(), ColumnCheck.WEIGHT);
    }
    int initSteps = getInitMode().equals("random") ? 0 : getInitSteps();
    boolean cosine = getDistanceMeasure().equals("cosine");
    KMeansTrainer.Clustering found =
        fit.run(
            new KMeansTrainer(
                getK(), initSteps, getSeed(), getMaxIter(), getTol(), cosine, weighted));

    Vector[] centers = Stream.of(found.centers()).map(Vectors::dense).toArray(Vector[]::new);
    var trained =
        new org.apache.spark.mllib.clustering.KMeansModel(
            centers, getDistanceMeasure(), found.cost(), found.iterations());
    KMeansModel model =
        copyValues(new KMeansModel(uid(), trained).setParent(this), ParamMap.empty());
    model.setSummary(
        Option.apply(
            new KMeansSummary(
                model.transform(dataset),
                getPredictionCol(),
                getFeaturesCol(),
                getK(),
                found.iterations(),
                found.cost())));
    return model;
  }

  @Override
  public KMeans copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  /** Sets the number of ranks, all of which need a task slot at once. */
  public KMeans setRanks(int value) {
    set(ranks(), value);
    return this;
  }

  /** Returns the number of ranks, which must have been set. */
  public int getRanks() {
    return (Integer) getOrDefault(ranks());
  }

  // In Java, MLlib's setters would return MLlib's type.

  @Override
  public KMeans setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public KMeans setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public KMeans setK(int value) {
    super.setK(value);
    return this;
  }

  @Override
  public KMeans setInitMode(String value) {
    super.setInitMode(value);
    return this;
  }

  @Override
  public KMeans setDistanceMeasure(String value) {
    super.setDistanceMeasure(value);
    return this;
  }

  @Override
  public KMeans setInitSteps(int value) {
    super.setInitSteps(value);
    return this;
  }

  @Override
  public KMeans setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public KMeans setTol(double value) {
    super.setTol(value);
    return this;
  }

  @Override
  public KMeans setSeed(long value) {
    super.setSeed(value);
    return this;
  }

  @Override
  public KMeans setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public KMeans setSolver(String value) {
    super.setSolver(value);
    return this;
  }

  @Override
  public KMeans setMaxBlockSizeInMB(double value) {
    super.setMaxBlockSizeInMB(value);
    return this;
  }
}
