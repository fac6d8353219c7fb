package io.sparkcollectives.internal.driver;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.internal.conf.SparkSettings;
import io.sparkcollectives.internal.executor.NcclLoader;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.TestCluster;
import java.util.Map;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** A cluster that is set up wrongly says what to change. */
@Timeout(300)
class StartupErrorsTest {
  private static void assertJobFails(SparkSession spark, int ranks, String... parts) {
    try {
      assertThatThrownBy(() -> RankJobs.run(spark, ranks, Communicator::rank))
          .hasMessageContainingAll(parts);
    } finally {
      spark.stop();
    }
  }

  @Test
  void anUnknownSettingFailsTheStart() {
    assertThatThrownBy(() -> TestCluster.local(1, Map.of("spark.collectives.timeOut", "1s")))
        .hasMessageContaining("spark.collectives.timeOut is not a setting");
  }

  @Test
  void aMissingInterfaceIsNamed() {
    SparkSession spark =
        TestCluster.local(2, Map.of("spark.collectives.networkInterface", "nosuch0"));
    assertJobFails(spark, 2, "spark.collectives.networkInterface", "nosuch0", "It has: ");
  }

  @Test
  @Tag("contract")
  void anExecutorWithoutNcclIsNamed() {
    // No library is found for this platform, even on a host that has NCCL.
    Map<String, String> settings =
        Map.of(
            "spark.collectives.backend", "nccl",
            "spark.executor.extraJavaOptions", "-Dorg.bytedeco.javacpp.platform=none");
    assertJobFails(TestCluster.start(1, settings), 1, "rank 0 (executor 0 on ", "libnccl.so.2");
  }

  @Test
  @Tag("gpu")
  void theDriversErrorHasNcclsOwnMessage() {
    SparkSession spark =
        TestCluster.start(2, Map.of("spark.executorEnv.NCCL_SOCKET_IFNAME", "nosuch0"));
    assertJobFails(spark, 2, "rank 0 (executor ", "NCCL's last error", "no socket interface found");
  }

  @Test
  @Tag("gpu")
  @Tag("sockets")
  void localModeRunsOnAGpuAndRefusesToShareOne() {
    int gpus = NcclLoader.countGpus();
    SparkSession spark = TestCluster.local(gpus + 1, Map.of());
    RankedDataset oneEach = Collectives.on(spark.range(9).toDF());
    assertThat(RankJobs.run(oneEach, StartupErrorsTest::countRanks))
        .hasSize(gpus)
        .containsOnly(gpus);
    assertJobFails(
        spark, gpus + 1, "rank 0 (", "and rank " + gpus, "both on GPU-", SparkSettings.TASK_GPUS);
  }

  private static int countRanks(Communicator comm) {
    int[] ones = {1};
    comm.allReduce(ones, ReduceOp.SUM);
    return ones[0];
  }
}
