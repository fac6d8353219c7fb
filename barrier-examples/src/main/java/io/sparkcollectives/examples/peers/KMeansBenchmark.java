package io.sparkcollectives.examples.peers;

import io.sparkcollectives.examples.cli.Options;
import io.sparkcollectives.ml.KMeans;
import java.util.Locale;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** K-means from k-means||, for a fixed number of rounds. */
final class KMeansBenchmark extends FitBenchmark<KMeansModel> {
  /** The two draw other first centers. With few clusters, that alone changes the cost this much. */
  private static final double MAX_COST_RATIO = 1.1;

  private final int k;
  private final int rounds;

  KMeansBenchmark(Options options) {
    super(options);
    k = options.integer("--k", 1).orElse(100);
    rounds = options.integer("--iterations", 1).orElse(20);
  }

  @Override
  String work() {
    return "k-means, k = %d, %d rounds".formatted(k, rounds);
  }

  @Override
  KMeansModel fitOurs(Dataset<Row> rows, int ranks) {
    return fit(new KMeans().setRanks(ranks), rows);
  }

  @Override
  KMeansModel fitMllib(Dataset<Row> rows) {
    return fit(new org.apache.spark.ml.clustering.KMeans(), rows);
  }

  private KMeansModel fit(org.apache.spark.ml.clustering.KMeans estimator, Dataset<Row> rows) {
    return estimator.setK(k).setMaxIter(rounds).setTol(0).fit(rows);
  }

  @Override
  String compare(KMeansModel ours, KMeansModel mllib) {
    double ratio = ours.summary().trainingCost() / mllib.summary().trainingCost();
    String outcome =
        String.format(
            Locale.ROOT,
            "Our cost after %d rounds is %.4f times MLlib's after %d.",
            ours.summary().numIter(),
            ratio,
            mllib.summary().numIter());
    if (!(ratio < MAX_COST_RATIO)) {
      throw new IllegalStateException(outcome);
    }
    return outcome;
  }
}
