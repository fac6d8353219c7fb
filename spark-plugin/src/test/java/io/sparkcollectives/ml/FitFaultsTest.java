package io.sparkcollectives.ml;

import static io.sparkcollectives.testing.FitFaults.failing;
import static io.sparkcollectives.testing.FitFaults.killing;
import static io.sparkcollectives.testing.FitFaults.killingAfterACheckpoint;
import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.internal.ml.Fit;
import io.sparkcollectives.internal.ml.kmeans.KMeansTrainer;
import io.sparkcollectives.internal.ml.pca.PcaTrainer;
import io.sparkcollectives.testing.FitFaults;
import io.sparkcollectives.testing.FitFaults.Faulted;
import io.sparkcollectives.testing.FitFaults.TransferHook;
import io.sparkcollectives.testing.RandomVectors;
import io.sparkcollectives.testing.RandomVectors.Form;
import io.sparkcollectives.testing.TestCluster;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** A fit with a fault halfway gives the same bits as one without. */
@Tag("contract")
@Tag("slow")
@Timeout(300)
class FitFaultsTest {
  private final Dataset<Row> rows =
      RandomVectors.of(new Random(3), Form.DENSE, 3000, 8, 1).toDataset(TestCluster.shared(), 3);
  private final KMeans estimator =
      new KMeans().setRanks(2).setK(10).setSeed(4).setMaxIter(25).setTol(0);

  private <T> Faulted<T> fit(Fit.Trainer<T> trainer, TransferHook hook) {
    return FitFaults.run(new Fit(estimator, rows, "features"), trainer, 1, hook);
  }

  @Test
  void kMeansGoesOnFromItsCheckpoint() {
    KMeansModel whole = estimator.fit(rows);
    double[][] centers =
        Stream.of(whole.clusterCenters()).map(Vector::toArray).toArray(double[][]::new);
    KMeansTrainer trainer = new KMeansTrainer(10, 2, 4, 25, 0, false, false);
    for (int at : new int[] {3, 12, 27, 45}) {
      var recovered = fit(trainer, failing(at));
      assertThat(List.of(recovered.attempt(), recovered.recoveries())).containsExactly(0, 1);
      assertThat(recovered.value().centers()).isDeepEqualTo(centers);
    }

    var retried = fit(trainer, killingAfterACheckpoint(60));

    assertThat(retried.restored()).isTrue();
    assertThat(retried.value().centers()).isDeepEqualTo(centers);
    assertThat(retried.value().iterations()).isEqualTo(whole.summary().numIter());
    assertThat(retried.value().cost()).isEqualTo(whole.summary().trainingCost());
  }

  @Test
  void pcaStartsAgain() {
    double[] axes = new PCA().setRanks(2).setInputCol("features").setK(3).fit(rows).pc().values();

    var recovered = fit(new PcaTrainer(3), failing(5));
    var retried = fit(new PcaTrainer(3), killing(3));

    assertThat(List.of(recovered.recoveries(), retried.attempt())).containsExactly(1, 1);
    assertThat(recovered.value().components(3).vectors()).isEqualTo(axes);
    assertThat(retried.value().components(3).vectors()).isEqualTo(axes);
  }
}
