package io.sparkcollectives.internal.transport.nccl;

import static io.sparkcollectives.api.ReduceOp.SUM;
import static org.assertj.core.api.Assertions.assertThat;

import ai.rapids.cudf.ColumnVector;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.testing.FaultInjection;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.StopsSharedCluster;
import io.sparkcollectives.testing.TestCluster;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.Executors;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Two ranks in one process, where one's {@code cudaFree} waits for the other's kernels. */
@Tag("gpu")
@Tag("p2p")
@Timeout(300)
@StopsSharedCluster
class RanksOfOneProcessTest {
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark = TestCluster.local(2, Map.of("spark.stage.maxConsecutiveAttempts", "1"));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @ParameterizedTest
  @ValueSource(strings = {"allReduce", "async", "vote"})
  void aLateRankMayFreeMemory(String call) {
    RankJobs.Code<Long> job =
        comm -> {
          Buffer value = comm.allocate(ElementType.INT64, 1);
          value.copyFrom(new long[] {1});
          // Only a call that has connected leaves a kernel waiting.
          for (int round = 0; round < 3; round++) {
            if (call.equals("vote")) {
              comm.allReduce(value, SUM);
              comm.withRecovery(Executors.callable(() -> freeLate(comm)));
              continue;
            }
            freeLate(comm);
            if (call.equals("async")) {
              comm.async().allReduce(value, SUM).await();
            } else {
              comm.allReduce(value, SUM);
            }
          }
          assertThat(comm.recoveries()).isZero();
          return value.toLongArray()[0];
        };
    assertThat(RankJobs.run(RankJobs.of(spark, 2).timeout(Duration.ofSeconds(20)), job))
        .containsExactly(8L, 8L);
  }

  private static void freeLate(Communicator comm) {
    if (comm.rank() == 1) {
      FaultInjection.sleep(Duration.ofMillis(300));
      ColumnVector.fromLongs(1, 2, 3).close();
    }
  }
}
