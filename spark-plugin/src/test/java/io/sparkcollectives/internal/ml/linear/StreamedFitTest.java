package io.sparkcollectives.internal.ml.linear;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.linalg.Blas;
import io.sparkcollectives.internal.linalg.FeatureMatrix;
import io.sparkcollectives.internal.protocol.ReportedSeries;
import io.sparkcollectives.testing.FaultInjection;
import io.sparkcollectives.testing.RegressionData;
import io.sparkcollectives.testing.TestCluster;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("contract")
@Tag("slow")
class StreamedFitTest {
  private static final long DEVICE_BYTES = 60_000;

  @Test
  void aFitOfMoreRowsThanTheDeviceHoldsReportsMllibsObjectives() {
    Dataset<Row> rows =
        RegressionData.of(new Random(2), 2000, 12, 3)
            .toDataset(TestCluster.shared(), 3)
            .select("features", "label");
    LogisticRegression estimator = new LogisticRegression().setRegParam(0.01).setMaxIter(3);
    LogisticTrainer trainer = LogisticFit.trainer(estimator, null, rows);

    List<double[]> reported =
        Collectives.on(rows)
            .ranks(2)
            .run(
                (comm, shard) -> {
                  try (Blas blas = Blas.of(comm);
                      FeatureMatrix matrix = FeatureMatrix.load(blas, shard, DEVICE_BYTES)) {
                    assertThat(matrix.streams()).isTrue();
                    var unused = trainer.train(matrix);
                  }
                  return comm.rank() == 0 ? objectivesOf(RankContext.of(comm)) : null;
                });

    assertThat(reported.get(0))
        .containsExactly(estimator.fit(rows).summary().objectiveHistory(), within(1e-9));
  }

  @SuppressWarnings("unchecked")
  private static double[] objectivesOf(RankContext rank) {
    var byName = (Map<String, ?>) FaultInjection.reach(rank.session().state().reports(), "byName");
    return ((List<ReportedSeries.Point>) FaultInjection.reach(byName.get("objective"), "points"))
        .stream().mapToDouble(ReportedSeries.Point::value).toArray();
  }
}
