package io.sparkcollectives.internal.scheduling;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.RankLostException;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.StopsSharedCluster;
import io.sparkcollectives.testing.TestCluster;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.VoidFunction;
import org.apache.spark.scheduler.TaskSchedulerImpl;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scala.collection.immutable.Map$;

/** Groups of ordinary tasks, among other work. */
@Tag("slow")
@Timeout(300)
@StopsSharedCluster
class GangTest {
  private final ExecutorService threads = Executors.newCachedThreadPool();
  private SparkSession spark;
  private MarkerFiles markers;

  @BeforeEach
  void prepare(@TempDir Path directory) {
    markers = new MarkerFiles(directory);
  }

  @AfterEach
  void stop() {
    spark.stop();
    threads.shutdownNow();
  }

  private static String sum(Communicator comm, int own) {
    int[] sum = {own};
    comm.allReduce(sum, ReduceOp.SUM);
    return sum[0] + " in attempt " + comm.attempt();
  }

  @Test
  void nineJobsFinishFromNoExecutorsAndAllGoAfterwards() throws Exception {
    Map<String, String> settings = new HashMap<>();
    settings.put("spark.master", "local-cluster[3,1,16384]");
    settings.put("spark.executor.cores", "1");
    settings.put("spark.scheduler.mode", "FAIR");
    settings.put("spark.speculation", "true");
    settings.put("spark.speculation.task.duration.threshold", "10ms");
    Map.of(
            "enabled", "true",
            "maxExecutors", "3",
            "executorAllocationRatio", "0.1",
            "executorIdleTimeout", "1s",
            "shuffleTracking.timeout", "1s")
        .forEach((key, value) -> settings.put("spark.dynamicAllocation." + key, value));
    spark = TestCluster.start(0, settings);
    assertThatThrownBy(() -> RankJobs.run(spark, 4, Communicator::rank))
        .hasMessageContainingAll("only 3 slots", "maxExecutors");

    List<Future<List<String>>> jobs = new ArrayList<>();
    for (int i = 0; i < 9; i++) {
      int job = i;
      jobs.add(
          threads.submit(
              () -> {
                spark.sparkContext().setLocalProperty("spark.scheduler.pool", "pool" + job);
                return RankJobs.run(
                    spark,
                    3 - job % 3,
                    comm -> {
                      comm.checkpoint(job);
                      Thread.sleep(300);
                      return sum(comm, job);
                    });
              }));
    }
    for (int job = 0; job < 9; job++) {
      int ranks = 3 - job % 3;
      assertThat(jobs.get(job).get()).hasSize(ranks).containsOnly(job * ranks + " in attempt 0");
    }
    MarkerFiles.awaitTrue(
        "all executors to go", () -> spark.sparkContext().getExecutorIds().isEmpty());
    assertThat(Collectives.on(spark.range(10)).allReduce(Reduction.sum("id")).first().getLong(0))
        .isEqualTo(45);
  }

  private void startLocally(Map<String, String> others) {
    Map<String, String> settings = new HashMap<>(others);
    settings.put("spark.collectives.scheduling", "gang");
    spark = TestCluster.local(4, settings);
  }

  private Future<?> runTasks(int count, VoidFunction<Integer> task) {
    JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
    return threads.submit(
        () -> {
          context.setLocalProperty("spark.scheduler.pool", "others");
          context.parallelize(IntStream.range(0, count).boxed().toList(), count).foreach(task);
        });
  }

  @ParameterizedTest
  @ValueSource(strings = {"FAIR", "FIFO"})
  void aGroupTakesAllSlotsFromAJobThatKeepsThemBusy(String mode) throws Exception {
    startLocally(Map.of("spark.scheduler.mode", mode));
    MarkerFiles markers = this.markers;
    Future<?> busy =
        runTasks(
            5000,
            task -> {
              markers.set("busy-" + task, "");
              Thread.sleep(300 + task % 7 * 50L);
            });
    markers.await("busy-4");
    RankJobs.Code<Boolean> code =
        comm -> {
          markers.set("sum", sum(comm, 1));
          return true;
        };
    // In FIFO order, the ordinary stage that reads the result waits for the earlier job.
    var unused = threads.submit(() -> RankJobs.run(spark, 4, code));
    assertThat(markers.await("sum")).isEqualTo("4 in attempt 0");
    assertThat(busy).isNotDone();
  }

  @Test
  @Tag("versions")
  void oneRanksFailureStartsAllAgainFromTheirCheckpoint() {
    startLocally(Map.of());
    RankJobs.Code<String> code =
        comm -> {
          int saved = comm.<Integer>restore().orElse(0);
          comm.checkpoint(saved + 1);
          comm.barrier();
          if (saved < 5 && comm.rank() == 2) {
            throw new RankLostException("an injected loss", null);
          }
          return sum(comm, saved);
        };
    assertThat(RankJobs.run(spark, 3, code)).containsOnly("15 in attempt 5");
  }

  @Test
  void aGangThatLosesAllRanksAndGetsNoOthersFails() {
    spark =
        TestCluster.start(
            1,
            Map.of(
                "spark.collectives.scheduling", "gang",
                "spark.collectives.resourceWait", "3s",
                "spark.deploy.maxExecutorRetries", "-1"));
    MarkerFiles markers = this.markers;
    RankJobs.Code<String> code =
        comm -> {
          markers.set("running", "");
          return markers.await("never");
        };
    Future<?> job = threads.submit(() -> RankJobs.run(spark, 1, code));
    markers.await("running");
    spark.sparkContext().requestTotalExecutors(0, 0, Map$.MODULE$.empty());
    spark.sparkContext().killAndReplaceExecutor("0");
    assertThatThrownBy(job::get).hasMessageContainingAll("rank 0 (executor 0", "only 0 slots");
  }

  @Test
  void aGroupThatCannotGetItsSlotsLetsGo() throws Exception {
    startLocally(Map.of());
    MarkerFiles markers = this.markers;
    var holding =
        runTasks(
            1,
            task -> {
              markers.set("holding", "");
              markers.await("others have run");
            });
    markers.await("holding");
    Future<List<String>> large = threads.submit(() -> RankJobs.run(spark, 4, comm -> sum(comm, 1)));
    var scheduler = (TaskSchedulerImpl) spark.sparkContext().taskScheduler();
    MarkerFiles.awaitTrue("a full cluster", () -> scheduler.rootPool().runningTasks() == 4);

    RankJobs.Code<Boolean> small =
        comm -> {
          markers.set("small", sum(comm, 1));
          return true;
        };
    var unused = threads.submit(() -> RankJobs.run(spark, 3, small));
    assertThat(markers.await("small")).isEqualTo("3 in attempt 0");
    runTasks(3, task -> markers.set("others have run", "")).get();
    holding.get();
    assertThat(large.get()).containsOnly("4 in attempt 0");
  }
}
