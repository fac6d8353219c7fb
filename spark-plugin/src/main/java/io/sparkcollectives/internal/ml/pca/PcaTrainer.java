package io.sparkcollectives.internal.ml.pca;

import io.sparkcollectives.internal.linalg.FeatureMatrix;
import io.sparkcollectives.internal.linalg.Gram;
import io.sparkcollectives.internal.ml.Fit;
import io.sparkcollectives.internal.ml.InvalidInputException;

/** The ranks' half of finding k principal components. */
public record PcaTrainer(int k) implements Fit.Trainer<Covariance> {
  @Override
  public Covariance train(FeatureMatrix rows) {
    if (k > rows.width()) {
      throw new InvalidInputException(
          "requirement failed: source vector size %d must be no less than k=%d"
              .formatted(rows.width(), k));
    }
    if (rows.width() > Gram.MAX_WIDTH) {
      throw new InvalidInputException(
          "The vectors have %d features, but this PCA takes at most %d. Select fewer, or use MLlib's."
              .formatted(rows.width(), Gram.MAX_WIDTH));
    }
    Covariance covariance = Covariance.of(rows);
    if (!Double.isFinite(covariance.totalVariance())) {
      throw new InvalidInputException("The variance overflows a double. Scale the features down.");
    }
    return covariance;
  }
}
