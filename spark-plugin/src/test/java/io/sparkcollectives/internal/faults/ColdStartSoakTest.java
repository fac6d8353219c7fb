package io.sparkcollectives.internal.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.testing.FaultInjection;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.StopsSharedCluster;
import io.sparkcollectives.testing.TestCluster;
import java.util.Map;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Timeout;

/** New executors meet a slow rank, and then a death. It shows most on a busy host. */
@Tag("soak")
@Tag("contract")
@Timeout(300)
@StopsSharedCluster
class ColdStartSoakTest {
  @RepeatedTest(4)
  void aSlowRankCostsNoAttemptAndADeathOnlyOneExecutor() {
    SparkSession spark = TestCluster.start(3, Map.of("spark.collectives.stallTimeout", "10s"));
    try {
      RankJobs.Code<String> slow =
          comm -> {
            Thread.sleep(comm.rank() == 0 ? 25_000 : 0);
            return sum(comm);
          };
      assertThat(RankJobs.run(spark, 3, slow)).containsOnly("3 in attempt 0");

      RankJobs.Code<String> dying =
          comm -> {
            sum(comm);
            if (comm.rank() == 1 && comm.attempt() == 0) {
              FaultInjection.killThisExecutor();
            }
            return sum(comm);
          };
      assertThat(RankJobs.run(spark, 3, dying)).containsOnly("3 in attempt 1");
      assertThat(RankJobs.run(spark, 3, ColdStartSoakTest::sum)).containsOnly("3 in attempt 0");
      assertThat(spark.sparkContext().getExecutorIds().mkString(" ").split(" ", -1))
          .hasSize(3)
          .isSubsetOf("0", "1", "2", "3");
    } finally {
      spark.stop();
    }
  }

  private static String sum(Communicator comm) {
    int[] ones = {1};
    comm.allReduce(ones, ReduceOp.SUM);
    return ones[0] + " in attempt " + comm.attempt();
  }
}
