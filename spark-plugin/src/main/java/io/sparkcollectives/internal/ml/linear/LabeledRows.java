package io.sparkcollectives.internal.ml.linear;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.internal.linalg.Doubles;
import io.sparkcollectives.internal.linalg.FeatureBlock;
import io.sparkcollectives.internal.linalg.FeatureMatrix;
import io.sparkcollectives.internal.ml.ColumnCheck;
import io.sparkcollectives.internal.ml.Fit;
import java.util.OptionalInt;
import org.apache.spark.ml.PredictorParams;
import org.apache.spark.ml.param.shared.HasWeightCol;
import org.apache.spark.sql.Dataset;
import org.jspecify.annotations.Nullable;

/** A rank's features with their labels, and with their weights unless all are 1. */
record LabeledRows(FeatureMatrix features, boolean weighted) {
  private static final int LABEL = 0;
  private static final int WEIGHT = 1;

  /** The weighted mean of the labels, and the sum of w (label - mean)^2. */
  record LabelMoments(double mean, double squaredDeviations) {}

  private interface LabelVisitor {
    void visit(double label, double weight);
  }

  /** Returns a fit that loads such rows. */
  static <E extends PredictorParams & HasWeightCol> Fit fit(
      E estimator, Dataset<?> dataset, ColumnCheck labels) {
    Fit fit =
        new Fit(estimator, dataset, estimator.getFeaturesCol())
            .column(estimator.getLabelCol(), labels);
    return Fit.isWeighted(estimator)
        ? fit.column(estimator.getWeightCol(), ColumnCheck.WEIGHT)
        : fit;
  }

  Communicator comm() {
    return features.blas().comm();
  }

  OptionalInt weightColumn() {
    return weighted ? OptionalInt.of(WEIGHT) : OptionalInt.empty();
  }

  Doubles labels(FeatureBlock block) {
    return block.column(LABEL);
  }

  @Nullable Doubles weights(FeatureBlock block) {
    return weighted ? block.column(WEIGHT) : null;
  }

  /** Returns one more than the largest label of a positive weight. All ranks call it. */
  int classCount() {
    return comm()
        .withRecovery(
            () -> {
              int[] count = {0};
              forEachLabel((label, weight) -> count[0] = Math.max(count[0], (int) label + 1));
              comm().allReduce(count, ReduceOp.MAX);
              return count[0];
            });
  }

  /** Returns the sum of each class's weights. All ranks call it. */
  double[] classWeights(int classes) {
    double[] sums = new double[classes];
    forEachLabel((label, weight) -> sums[(int) label] += weight);
    return features.blas().sumInStep(sums);
  }

  /** All ranks call it. Labels that are all the same have exactly that mean, and no deviation. */
  LabelMoments labelMoments() {
    double[] own = new double[3];
    forEachLabel((label, weight) -> merge(own, weight, label, 0));
    double[] byRank = new double[own.length * comm().size()];
    System.arraycopy(own, 0, byRank, own.length * comm().rank(), own.length);
    double[] all = features.blas().sumInStep(byRank);
    double[] total = new double[own.length];
    for (int i = 0; i < all.length; i += own.length) {
      if (all[i] > 0) {
        merge(total, all[i], all[i + 1], all[i + 2]);
      }
    }
    return new LabelMoments(total[1], total[2]);
  }

  /** Merges a sum of weights, a mean and a sum of squared deviations into another three. */
  private static void merge(double[] into, double weight, double mean, double deviations) {
    double share = weight / (into[0] + weight);
    double difference = mean - into[1];
    into[2] += deviations + into[0] * share * difference * difference;
    into[1] += share * difference;
    into[0] += weight;
  }

  private void forEachLabel(LabelVisitor visitor) {
    features.forEachBlock(
        block -> {
          double[] labels = labels(block).toArray();
          double[] weights = weighted ? block.column(WEIGHT).toArray() : null;
          for (int i = 0; i < labels.length; i++) {
            double weight = weights == null ? 1 : weights[i];
            if (weight > 0) {
              visitor.visit(labels[i], weight);
            }
          }
        });
  }
}
