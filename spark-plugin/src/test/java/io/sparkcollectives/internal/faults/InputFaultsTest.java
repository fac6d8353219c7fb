package io.sparkcollectives.internal.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.CollectiveTimeoutException;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.TestCluster;
import java.nio.file.Path;
import java.sql.SQLTransientConnectionException;
import java.util.Map;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.function.ForeachFunction;
import org.apache.spark.api.java.function.MapFunction;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Input that is read inside the barrier stage, and fails or stops there. */
@Tag("slow")
@Timeout(180)
@Tag("scheduling")
class InputFaultsTest {
  private static final int LOAD_SECONDS = 4;
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark =
        TestCluster.start(
            2,
            Map.of(
                "spark.collectives.loadTimeout",
                LOAD_SECONDS + "s",
                "spark.stage.maxConsecutiveAttempts",
                "2"));
    // A cold executor could take longer than that over its first row.
    spark.range(0, 4, 1, 4).map((MapFunction<Long, Long>) id -> id, Encoders.LONG()).collect();
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  /** Returns the numbers below 12 on two ranks. Rank 1 runs {@code onRow} for each of its six. */
  private static RankedDataset input(ForeachFunction<Long> onRow) {
    MapFunction<Long, Long> read =
        id -> {
          if (TaskContext.getPartitionId() == 1) {
            onRow.call(id);
          }
          return id;
        };
    return Collectives.on(spark.range(0, 12, 1, 2).map(read, Encoders.LONG())).ranks(2);
  }

  @Test
  void anErrorThatPassesIsRetried() {
    RankedDataset ranks =
        input(
            id -> {
              if (id == 8 && TaskContext.get().stageAttemptNumber() == 0) {
                throw new SQLTransientConnectionException("no connection");
              }
            });
    assertThat(RankJobs.run(ranks, Communicator::attempt)).containsExactly(1, 1);
    assertThat(ranks.allReduce(Reduction.sum("value")).first().getLong(0)).isEqualTo(66);
  }

  @Test
  void anErrorThatStaysIsTheCause(@TempDir Path directory) {
    MarkerFiles markers = new MarkerFiles(directory);
    RankedDataset ranks =
        input(
            id -> {
              markers.set("attempt-" + TaskContext.get().stageAttemptNumber(), true);
              throw new SQLTransientConnectionException("no connection", "08001");
            });
    assertThatThrownBy(() -> RankJobs.run(ranks, Communicator::rank))
        .hasMessageContainingAll("rank 1 (executor ", "no connection", "2 times")
        .cause()
        .isInstanceOfSatisfying(
            SQLTransientConnectionException.class,
            e -> assertThat(e.getSQLState()).isEqualTo("08001"));
    assertThat(markers.has("attempt-1")).as("a retry").isTrue();
  }

  @Test
  void anInputThatYieldsNothingTimesOut() {
    RankedDataset ranks = input(id -> Thread.sleep(id == 8 ? 600_000 : 0));
    assertThatThrownBy(() -> RankJobs.run(ranks, Communicator::rank))
        .cause()
        .isInstanceOf(CollectiveTimeoutException.class)
        .hasMessageContainingAll(
            "rank 1 (executor ", "has yielded nothing", "spark.collectives.loadTimeout");
  }

  @Test
  void anInputThatKeepsYieldingHasNoDeadline() {
    RankedDataset ranks = input(id -> Thread.sleep(LOAD_SECONDS * 1000 / 4));
    assertThat(RankJobs.run(ranks, Communicator::attempt)).containsExactly(0, 0);
  }
}
