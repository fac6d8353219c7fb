package io.sparkcollectives.internal.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.testing.Background;
import io.sparkcollectives.testing.FaultInjection;
import io.sparkcollectives.testing.LoggedWarnings;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.StopsSharedCluster;
import io.sparkcollectives.testing.TestCluster;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.TaskCompletionListener;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Jobs whose executors are killed. */
@Tag("contract")
@Tag("scheduling")
@Tag("slow")
@Timeout(400)
@StopsSharedCluster
class LostExecutorsTest {
  private static SparkSession spark;

  private record Retried(int attempt, long[] before, long[] after) implements Serializable {}

  @BeforeAll
  static void start() {
    spark = TestCluster.start(3, Map.of("spark.deploy.maxExecutorRetries", "-1"));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @Test
  void aJobLosesTenExecutorsOneAfterAnother() {
    RankJobs.Code<List<Long>> job =
        comm -> {
          long[] state = comm.<long[]>restore().orElse(new long[2]);
          long first = state[0];
          while (state[0] < 11) {
            if (state[0] > first && comm.rank() == state[0] % 2) {
              FaultInjection.killThisExecutor();
            }
            long[] sum = {state[0] * (comm.rank() + 1)};
            comm.allReduce(sum, ReduceOp.SUM);
            state = new long[] {state[0] + 1, state[1] + sum[0] + comm.rank()};
            comm.checkpoint(state);
            comm.barrier();
          }
          return List.of(first, state[1]);
        };
    // Each round adds three times its number, and the rank.
    assertThat(RankJobs.run(spark, 2, job)).containsExactly(List.of(10L, 165L), List.of(10L, 176L));
  }

  @Test
  void aRetryGetsTheSameRowsInTheSameOrder() {
    List<Retried> ranks =
        Collectives.on(spark.range(0, 3000, 1, 4).repartition(5))
            .ranks(2)
            .run(
                (comm, shard) -> {
                  long[] ids = shard.column("id").toLongArray();
                  if (comm.attempt() == 0) {
                    comm.checkpoint(ids);
                    comm.barrier();
                    if (comm.rank() == 1) {
                      FaultInjection.killThisExecutor();
                    }
                  }
                  return new Retried(comm.attempt(), comm.<long[]>restore().orElseThrow(), ids);
                });

    assertThat(ranks.stream().flatMapToLong(own -> LongStream.of(own.after)).sorted().toArray())
        .isEqualTo(LongStream.range(0, 3000).toArray());
    for (Retried own : ranks) {
      assertThat(own.attempt).isPositive();
      assertThat(own.after).isEqualTo(own.before);
    }
  }

  @Test
  void ranksStartOverWithAWarningIfEveryCopyIsLost(@TempDir Path directory) {
    MarkerFiles markers = new MarkerFiles(directory);
    RankJobs.Code<Boolean> job =
        comm -> {
          if (comm.attempt() == 0) {
            comm.checkpoint("state");
            List<Long> processes = comm.allGatherObject(ProcessHandle.current().pid());
            markers.set("saved-" + comm.rank(), "");
            markers.await("saved-" + (1 - comm.rank()));
            if (comm.rank() == 0) {
              ProcessHandle.of(processes.get(1)).ifPresent(ProcessHandle::destroyForcibly);
              Runtime.getRuntime().halt(1);
            }
            comm.barrier();
          }
          return comm.restore().isPresent();
        };
    try (LoggedWarnings log = new LoggedWarnings()) {
      assertThat(RankJobs.run(spark, 2, job)).containsExactly(false, false);
      assertThat(log.containing("No whole checkpoint is left")).hasSize(1);
    }
  }

  @Test
  void anExecutorLostAfterTheCommitWhileAnotherStillWrites(@TempDir Path directory)
      throws Exception {
    MarkerFiles markers = new MarkerFiles(directory);
    TestCluster.awaitExecutors(spark, 3);
    RankJobs.Code<Integer> code =
        comm -> {
          if (comm.attempt() == 0 && comm.rank() == 0) {
            markers.set(
                "first",
                ProcessHandle.current().pid()
                    + " "
                    + TaskContext.get().stageId()
                    + " "
                    + SparkEnv.get().executorId());
          } else if (comm.attempt() == 0) {
            TaskCompletionListener slow = task -> markers.await("lost");
            TaskContext.get().addTaskCompletionListener(slow);
          }
          return comm.attempt();
        };
    var job = Background.supply(() -> RankJobs.run(spark, 2, code));
    String[] first = markers.await("first").split(" ", -1);
    var status = spark.sparkContext().statusTracker();
    MarkerFiles.awaitTrue(
        "rank 0's end",
        () ->
            status
                .getStageInfo(Integer.parseInt(first[1]))
                .exists(it -> it.numCompletedTasks() == 1));
    FaultInjection.signal("KILL", Long.parseLong(first[0]));
    MarkerFiles.awaitTrue(
        "the loss", () -> !spark.sparkContext().getExecutorIds().contains(first[2]));
    markers.set("lost", "");
    assertThat(job.get()).containsExactly(1, 1);
  }
}
