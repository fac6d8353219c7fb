package io.sparkcollectives.ml;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.internal.ml.Fit;
import io.sparkcollectives.internal.ml.kmeans.KMeansTrainer;
import io.sparkcollectives.internal.ml.pca.PcaTrainer;
import io.sparkcollectives.internal.transport.Operation;
import io.sparkcollectives.internal.transport.Transport;
import io.sparkcollectives.testing.FaultInjection;
import io.sparkcollectives.testing.ForwardingTransport;
import io.sparkcollectives.testing.RandomVectors;
import io.sparkcollectives.testing.RandomVectors.Form;
import io.sparkcollectives.testing.TestCluster;
import java.io.Serializable;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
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
  private record Faulted<T>(T value, int attempt, int recoveries, boolean restored)
      implements Serializable {}

  /** What rank 1 does before each transfer of the first attempt, which it counts from 1. */
  private interface TransferHook extends Serializable {
    void before(int transfer);
  }

  private final Dataset<Row> rows =
      RandomVectors.of(new Random(3), Form.DENSE, 3000, 8, 1).toDataset(TestCluster.shared(), 3);
  private final KMeans estimator =
      new KMeans().setRanks(2).setK(10).setSeed(4).setMaxIter(25).setTol(0);

  private <T> Faulted<T> fit(Fit.Trainer<T> trainer, TransferHook hook) {
    return new Fit(estimator, rows, "features")
        .run(
            matrix -> {
              Communicator comm = matrix.blas().comm();
              if (comm.rank() == 1 && comm.attempt() == 0) {
                FaultInjection.wrap(comm, real -> hooked(real, hook));
              }
              boolean restored = comm.restore().isPresent();
              return new Faulted<>(
                  trainer.train(matrix), comm.attempt(), comm.recoveries(), restored);
            });
  }

  private static Transport hooked(Transport real, TransferHook hook) {
    return new ForwardingTransport(real) {
      private int transfers;

      @Override
      public void start(List<Operation> transfer) {
        hook.before(++transfers);
        super.start(transfer);
      }
    };
  }

  private static TransferHook failing(int at) {
    return transfer -> {
      if (transfer == at) {
        throw new TransportException("an injected link error");
      }
    };
  }

  private static void killExecutor() {
    FaultInjection.signal("KILL", ProcessHandle.current().pid());
  }

  @Test
  void kMeansGoesOnFromItsCheckpoint() {
    KMeansModel whole = estimator.fit(rows);
    double[][] centers =
        Stream.of(whole.clusterCenters()).map(Vector::toArray).toArray(double[][]::new);
    KMeansTrainer trainer = new KMeansTrainer(10, 2, 4, 25, 0, false, false);
    for (int at : new int[] {3, 12, 27, 45}) {
      var recovered = fit(trainer, failing(at));
      assertThat(List.of(recovered.attempt, recovered.recoveries)).containsExactly(0, 1);
      assertThat(recovered.value.centers()).isDeepEqualTo(centers);
    }

    var retried =
        fit(
            trainer,
            transfer -> {
              if (transfer == 30) {
                // Checkpoints are taken by the clock.
                LockSupport.parkNanos(Duration.ofMillis(1200).toNanos());
              } else if (transfer == 60) {
                killExecutor();
              }
            });

    assertThat(retried.restored).isTrue();
    assertThat(retried.value.centers()).isDeepEqualTo(centers);
    assertThat(retried.value.iterations()).isEqualTo(whole.summary().numIter());
    assertThat(retried.value.cost()).isEqualTo(whole.summary().trainingCost());
  }

  @Test
  void pcaStartsAgain() {
    double[] axes = new PCA().setRanks(2).setInputCol("features").setK(3).fit(rows).pc().values();

    var recovered = fit(new PcaTrainer(3), failing(5));
    var retried =
        fit(
            new PcaTrainer(3),
            transfer -> {
              if (transfer == 3) {
                killExecutor();
              }
            });

    assertThat(List.of(recovered.recoveries, retried.attempt)).containsExactly(1, 1);
    assertThat(recovered.value.components(3).vectors()).isEqualTo(axes);
    assertThat(retried.value.components(3).vectors()).isEqualTo(axes);
  }
}
