package io.sparkcollectives.internal.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.testing.Background;
import io.sparkcollectives.testing.FaultInjection;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.TestCluster;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Links that fail at once, again and again, and then work. */
@Tag("slow")
@Timeout(180)
class OutageTest {
  private static final Duration OUTAGE = Duration.ofSeconds(15);

  /** Sums over links that fail from the first call with this {@code name} on, for a while. */
  private static int sum(Communicator comm, MarkerFiles markers, String name) {
    if (comm.rank() == 1) {
      if (!markers.has(name)) {
        markers.set(name, System.currentTimeMillis() + OUTAGE.toMillis());
      }
      if (System.currentTimeMillis() < Long.parseLong(markers.await(name))) {
        FaultInjection.failNextCall(comm);
      }
    }
    int[] ones = {1};
    comm.allReduce(ones, ReduceOp.SUM);
    return ones[0];
  }

  /** The two jobs mostly wait, so they run side by side. */
  @Test
  void recoveriesAndAttemptsOutlastIt(@TempDir Path directory) {
    MarkerFiles markers = new MarkerFiles(directory);
    SparkSession spark = TestCluster.start(2, Map.of("spark.master", "local-cluster[2,2,16384]"));
    try {
      CompletableFuture<List<Integer>> retried =
          Background.supply(() -> RankJobs.run(spark, 2, comm -> sum(comm, markers, "outside")));
      List<String> recovered =
          RankJobs.run(
              spark,
              2,
              comm -> {
                FaultInjection.awaitAllFormed(comm);
                int sum = comm.withRecovery(() -> sum(comm, markers, "inside"));
                return sum + " in attempt " + comm.attempt();
              });
      assertThat(recovered).containsExactly("2 in attempt 0", "2 in attempt 0");
      assertThat(retried.join()).containsExactly(2, 2);
    } finally {
      spark.stop();
    }
  }
}
