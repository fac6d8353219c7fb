package io.sparkcollectives.internal.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.testing.Background;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.StopsSharedCluster;
import io.sparkcollectives.testing.TestCluster;
import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.stream.Stream;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Tag("contract")
@StopsSharedCluster
@Tag("scheduling")
class CancellationTest {
  @TempDir Path directory;

  @Test
  @Timeout(300)
  void twentyCancelledJobsLeaveNothingRunning() throws Exception {
    cancelAtRandomMoments(20);
  }

  @Test
  @Tag("soak")
  @Timeout(1800)
  void twoHundredCancelledJobsLeaveNothingRunning() throws Exception {
    cancelAtRandomMoments(200);
  }

  private void cancelAtRandomMoments(int jobs) throws Exception {
    SparkSession spark = TestCluster.shared();
    MarkerFiles markers = new MarkerFiles(directory);
    Set<Long> executors = Set.copyOf(RankJobs.run(4, comm -> ProcessHandle.current().pid()));
    Random random = new Random(1);
    for (int i = 0; i < jobs; i++) {
      String started = "started-" + i;
      CompletableFuture<?> job =
          Background.run(
              () ->
                  RankJobs.run(
                      spark,
                      4,
                      comm -> {
                        markers.set(started, true);
                        while (true) {
                          comm.allReduce(new float[10_000], ReduceOp.SUM);
                        }
                      }));
      // Every third is cancelled while its group is still forming.
      if (i % 3 != 0) {
        markers.await(started);
      }
      Thread.sleep(random.nextInt(200));
      MarkerFiles.awaitTrue(
          "the cancelled job",
          () -> {
            spark.sparkContext().cancelAllJobs();
            return job.isDone();
          });
      assertThatThrownBy(job::join).hasMessageContaining("cancel");
    }
    // Four ranks need every slot, so no task is left. The same processes show that none crashed.
    List<Long> survivors =
        RankJobs.run(
            4,
            comm -> {
              assertThat(Thread.getAllStackTraces().keySet())
                  .filteredOn(thread -> thread.getName().startsWith("collectives-"))
                  .hasSizeLessThan(8);
              return ProcessHandle.current().pid();
            });
    assertThat(survivors).containsExactlyInAnyOrderElementsOf(executors);
  }

  @Test
  @Timeout(300)
  void executorsExitWhenSparkStopsWithWorkPending() {
    SparkSession spark = TestCluster.shared();
    MarkerFiles markers = new MarkerFiles(directory);
    CompletableFuture<?> job =
        Background.run(
            () ->
                RankJobs.run(
                    spark,
                    2,
                    comm -> {
                      comm.barrier();
                      if (comm.rank() == 0) {
                        comm.async().allReduce(new int[1], ReduceOp.SUM);
                      }
                      markers.set("pid-" + comm.rank(), ProcessHandle.current().pid());
                      new Semaphore(0).acquireUninterruptibly();
                      return true;
                    }));
    List<Long> pids = Stream.of("pid-0", "pid-1").map(markers::await).map(Long::valueOf).toList();
    spark.stop();
    MarkerFiles.awaitTrue(
        "the executors' exit",
        () -> pids.stream().allMatch(pid -> ProcessHandle.of(pid).isEmpty()));
    assertThatThrownBy(job::join).hasMessageContaining("shut down");
  }
}
