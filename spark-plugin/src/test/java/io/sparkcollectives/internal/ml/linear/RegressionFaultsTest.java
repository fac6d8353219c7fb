package io.sparkcollectives.internal.ml.linear;

import static io.sparkcollectives.testing.FitFaults.failing;
import static io.sparkcollectives.testing.FitFaults.killingAfterACheckpoint;
import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.internal.ml.Fit;
import io.sparkcollectives.ml.LinearRegression;
import io.sparkcollectives.ml.LogisticRegression;
import io.sparkcollectives.testing.FitFaults;
import io.sparkcollectives.testing.LoggedWarnings;
import io.sparkcollectives.testing.RegressionData;
import io.sparkcollectives.testing.TestCluster;
import java.util.List;
import java.util.Random;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** A regression with a fault halfway gives the same bits as one without. */
@Tag("contract")
@Tag("slow")
@Timeout(300)
class RegressionFaultsTest {
  private static Dataset<Row> rows(int classes) {
    return RegressionData.of(new Random(2), 900, 12, classes).toDataset(TestCluster.shared(), 3);
  }

  private static <T> void assertSurvives(Fit fit, Fit.Trainer<T> trainer, int rank, int... faults) {
    T whole = fit.run(trainer);
    for (int at : faults) {
      var recovered = FitFaults.run(fit, trainer, rank, failing(at));
      assertThat(List.of(recovered.attempt(), recovered.recoveries())).containsExactly(0, 1);
      assertThat(recovered.value()).usingRecursiveComparison().isEqualTo(whole);
    }

    try (LoggedWarnings warnings = new LoggedWarnings()) {
      var retried = FitFaults.run(fit, trainer, rank, killingAfterACheckpoint(60));

      assertThat(retried.attempt()).isPositive();
      assertThat(retried.restored())
          .as("restored, after the warnings %s", warnings.containing("The ranks of"))
          .isTrue();
      assertThat(retried.value()).usingRecursiveComparison().isEqualTo(whole);
    }
  }

  @Test
  void logisticRegressionOutlivesTheRankThatRunsTheOptimizer() {
    Dataset<Row> rows = rows(3);
    LogisticRegression estimator =
        new LogisticRegression().setRanks(2).setRegParam(1e-3).setElasticNetParam(0.5).setTol(0);

    assertSurvives(
        LabeledRows.fit(estimator, rows, LogisticFit.LABEL),
        LogisticFit.trainer(estimator.setMaxIter(40), null, rows),
        0,
        31,
        32,
        33);
  }

  @Test
  void linearRegressionOutlivesAnotherRank() {
    LinearRegression estimator =
        new LinearRegression().setRanks(2).setWeightCol("weight").setLoss("huber").setTol(0);

    assertSurvives(
        LabeledRows.fit(estimator, rows(0), LinearFit.LABEL), LinearFit.trainer(estimator), 1, 7);
  }
}
