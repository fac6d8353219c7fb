package io.sparkcollectives.examples.peers;

import io.sparkcollectives.examples.cli.Options;
import io.sparkcollectives.examples.input.Features;
import io.sparkcollectives.ml.PCA;
import java.util.Arrays;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** The first principal components. */
final class PcaBenchmark extends FitBenchmark<PCAModel> {
  private final int components;

  PcaBenchmark(Options options) {
    super(options);
    components = options.integer("--components", 1).orElse(50);
  }

  @Override
  String work() {
    return "PCA, %d components".formatted(components);
  }

  @Override
  PCAModel fitOurs(Dataset<Row> rows, int ranks) {
    return fit(new PCA().setRanks(ranks), rows);
  }

  @Override
  PCAModel fitMllib(Dataset<Row> rows) {
    return fit(new org.apache.spark.ml.feature.PCA(), rows);
  }

  private PCAModel fit(org.apache.spark.ml.feature.PCA estimator, Dataset<Row> rows) {
    return estimator.setInputCol(Features.VALUES).setK(components).fit(rows);
  }

  @Override
  String compare(PCAModel ours, PCAModel mllib) {
    double explained = Arrays.stream(ours.explainedVariance().values()).sum();
    Benchmark.check(
        Timing.OURS, explained, Arrays.stream(mllib.explainedVariance().values()).sum());
    return "Both explain " + Timing.rounded(explained) + " of the variance.";
  }
}
