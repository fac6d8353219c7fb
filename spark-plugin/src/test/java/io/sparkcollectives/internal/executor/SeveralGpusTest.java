package io.sparkcollectives.internal.executor;

import static io.sparkcollectives.api.ElementType.INT64;
import static io.sparkcollectives.api.ReduceOp.SUM;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.Backend;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.CollectiveMismatchException;
import io.sparkcollectives.api.CollectiveTimeoutException;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.Work;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.testing.FaultInjection;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.gpu.FakeCuda;
import io.sparkcollectives.testing.gpu.FakeGpus;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The NCCL path of one executor with eight fake GPUs, which notice a thread on the wrong one. */
@Tag("slow")
@Timeout(180)
class SeveralGpusTest {
  private static final int RANKS = FakeCuda.DEVICES;
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    // Half by number and half by UUID, as discovery scripts print either.
    List<String> addresses =
        IntStream.range(0, RANKS).mapToObj(i -> i % 2 == 0 ? FakeCuda.uuid(i) : "" + i).toList();
    spark =
        FakeGpus.start(
            addresses,
            Map.of(
                "spark.collectives.keepCommunicator",
                "200ms",
                "spark.collectives.stallTimeout",
                "5s"));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @AfterEach
  void noThreadHadTheWrongDeviceAndAllIsFreed() {
    JavaSparkContext.fromSparkContext(spark.sparkContext())
        .parallelize(List.of(0), 1)
        .foreach(
            ignored -> {
              for (int i = 0; i < 600 && openHandles() > 0; i++) {
                Thread.sleep(50);
              }
              assertThat(FakeGpus.CUDA.misuses()).isEmpty();
              assertThat(openHandles()).isZero();
            });
  }

  private static int openHandles() {
    return FakeGpus.CUDA.openHandles() + FakeGpus.NCCL.openCommunicators();
  }

  private static RankedDataset ranks(int count) {
    return RankJobs.of(spark, count);
  }

  private static <T> List<T> run(RankedDataset ranks, RankJobs.Code<T> code) {
    return RankJobs.run(ranks, Backend.NCCL, code);
  }

  private static Buffer onDevice(Communicator comm, long... values) {
    Buffer buffer = comm.allocate(INT64, values.length);
    buffer.copyFrom(values);
    return buffer;
  }

  @Test
  void eachRankWorksOnTheGpuThatSparkGaveItsTask() {
    List<Integer> devices =
        run(
            ranks(RANKS),
            comm -> {
              String given = TaskContext.get().resourcesJMap().get("gpu").addresses()[0];
              assertThat(given).isIn("" + comm.device(), FakeCuda.uuid(comm.device()));
              return comm.device();
            });
    assertThat(devices).containsExactlyInAnyOrder(0, 1, 2, 3, 4, 5, 6, 7);
  }

  @Test
  void everyCallGivesItsResult() {
    List<Long> sums =
        run(
            ranks(RANKS),
            comm -> {
              long rank = comm.rank();
              long[] all = LongStream.range(0, RANKS).toArray();
              Buffer one = onDevice(comm, rank);
              Buffer many = comm.allocate(INT64, RANKS);
              comm.allGather(one, many);
              assertThat(many.toLongArray()).isEqualTo(all);
              comm.reduceScatter(many, one, SUM);
              assertThat(one.toLongArray()).containsExactly(RANKS * rank);
              Buffer mine = comm.allocate(INT64, RANKS);
              comm.allToAll(many, mine);
              assertThat(mine.toLongArray()).containsOnly(rank);
              comm.broadcast(one, 3);
              assertThat(one.toLongArray()).containsExactly(24);
              assertThat(comm.allGatherObject("x".repeat(comm.rank())).get(5)).isEqualTo("xxxxx");
              long[] ofParity = {rank};
              comm.split(comm.rank() % 2, 0).allReduce(ofParity, SUM);
              return ofParity[0];
            });
    assertThat(sums).containsExactly(12L, 16L, 12L, 16L, 12L, 16L, 12L, 16L);
  }

  @Test
  void otherThreadsCanFinishCallsAndReadBuffers() {
    List<Long> sums =
        run(
            ranks(RANKS),
            comm -> {
              Buffer values = comm.allocate(INT64, 300);
              values.copyFrom(LongStream.generate(comm::rank).limit(300).toArray());
              Work<Void> last = null;
              for (int i = 0; i < 300; i++) {
                last = comm.async().allReduce(values.slice(i, 1), SUM);
              }
              // The progress thread ends them meanwhile.
              Thread.sleep(200);
              last.await();
              return LongStream.of(CompletableFuture.supplyAsync(values::toLongArray).get()).sum();
            });
    assertThat(sums).containsOnly(300L * 28);
  }

  @Test
  void aRecoveryAbortsAndRebuildsOnTheSameGpu() {
    List<String> results =
        run(
            ranks(RANKS),
            comm -> {
              long[] sum = {0};
              FaultInjection.recoverOnce(comm, sum);
              sum[0] = comm.rank();
              comm.allReduce(sum, SUM);
              return sum[0] + " after " + comm.recoveries();
            });
    assertThat(results).containsOnly("28 after 1");
  }

  @Test
  void aKeptCommunicatorIsAbortedOnItsOwnGpu() {
    // Ranks that share a process keep none.
    assertThat(run(ranks(1), comm -> comm.allGatherObject(7))).containsExactly(List.of(7));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aCallOrAVoteThatConnectsSlowlyIsNotStuck(boolean vote) {
    RankJobs.Code<Integer> job =
        comm -> {
          FakeGpus.NCCL.launchTime = Duration.ofSeconds(7);
          try {
            if (vote) {
              comm.withRecovery(() -> 0);
            } else {
              comm.allReduce(new long[3], SUM);
            }
            return comm.recoveries() + comm.attempt();
          } finally {
            FakeGpus.NCCL.launchTime = Duration.ZERO;
          }
        };
    assertThat(run(ranks(2), job)).containsExactly(0, 0);
  }

  @ParameterizedTest
  @ValueSource(strings = {"allReduce", "async", "message", "split", "vote", "agree"})
  void aLateRankMayFreeMemory(String call) {
    RankJobs.Code<Integer> job =
        comm -> {
          Communicator pair = comm.split(comm.rank() / 2, 0);
          Buffer value = onDevice(comm, 1);
          // Only a call that has connected leaves a kernel waiting.
          for (int round = 0; round < 2; round++) {
            Runnable free = () -> freeLate(comm);
            if (!call.equals("vote")) {
              free.run();
            }
            switch (call) {
              case "allReduce" -> comm.allReduce(value, SUM);
              case "async" -> comm.async().allReduce(value, SUM).await();
              case "agree" -> RankContext.of(comm).agreeOnMax(new long[1]);
              case "split" -> pair.allReduce(value, SUM);
              case "vote" -> comm.withRecovery(Executors.callable(free));
              default -> passOn(pair, value);
            }
          }
          return comm.recoveries() + comm.attempt();
        };
    assertThat(run(ranks(4).timeout(Duration.ofSeconds(10)), job)).containsOnly(0);
  }

  private static void passOn(Communicator pair, Buffer value) {
    if (pair.rank() == 1) {
      pair.send(value, 0);
    } else {
      pair.recv(value, 1);
    }
  }

  private static void freeLate(Communicator comm) {
    if (comm.rank() == 1) {
      FaultInjection.sleep(Duration.ofMillis(200));
      FakeGpus.CUDA.free(FakeGpus.CUDA.malloc(8));
    }
  }

  @Test
  void aSlowLaunchOfManyCallsIsOnTheStreamOnReturn() {
    RankJobs.Code<Integer> job =
        comm -> {
          Buffer values = comm.allocate(INT64, 100);
          Runnable calls =
              () -> IntStream.range(0, 100).forEach(i -> comm.allReduce(values.slice(i, 1), SUM));
          comm.group(calls);
          CompletableFuture<Void> open = new CompletableFuture<>();
          FakeGpus.CUDA.launch(comm.stream(), open::join);
          FakeGpus.NCCL.launchTime = Duration.ofMillis(100);
          try {
            var unused = comm.async().group(calls);
            return FakeGpus.CUDA.commandsOn(comm.stream());
          } finally {
            FakeGpus.NCCL.launchTime = Duration.ZERO;
            open.complete(null);
          }
        };
    assertThat(run(ranks(1), job)).containsExactly(2);
  }

  @ParameterizedTest
  @CsvSource({"200, 8", "1, 1500"})
  void groupsOfArraysNeverFillTheStream(int groups, int arrays) {
    RankJobs.Code<Long> job =
        comm -> {
          long[][] all = new long[groups * arrays][];
          Arrays.setAll(all, i -> new long[] {i});
          comm.group(
              () -> IntStream.range(0, arrays).forEach(i -> comm.allReduce(new long[1], SUM)));
          CompletableFuture<Void> open = new CompletableFuture<>();
          FakeGpus.CUDA.launch(comm.stream(), open::join);
          try {
            for (int first = 0; first < all.length; first += arrays) {
              List<long[]> some = Arrays.asList(all).subList(first, first + arrays);
              var unused = comm.async().group(() -> some.forEach(it -> comm.allReduce(it, SUM)));
            }
          } finally {
            open.complete(null);
          }
          comm.barrier();
          return IntStream.range(0, all.length).filter(i -> all[i][0] == i).count();
        };
    assertThat(run(ranks(1), job)).containsExactly((long) groups * arrays);
  }

  @Test
  void aMismatchGivesNoResult() {
    RankJobs.Code<Long> job =
        comm -> {
          comm.allReduce(new long[comm.rank() == 6 ? 2 : 1], SUM);
          return 0L;
        };
    assertThatThrownBy(() -> run(ranks(RANKS), job))
        .cause()
        .isInstanceOf(CollectiveMismatchException.class);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anAbortFreesRanksThatWaitForAnAbsentOne(boolean connected) {
    RankJobs.Code<Long> job =
        comm -> {
          if (connected) {
            comm.allReduce(new long[1], SUM);
          }
          Thread.sleep(comm.rank() == 2 ? Long.MAX_VALUE : 0);
          comm.allReduce(new long[1], SUM);
          return 0L;
        };
    assertThatThrownBy(() -> run(ranks(RANKS).timeout(Duration.ofSeconds(4)), job))
        .cause()
        .isInstanceOf(CollectiveTimeoutException.class)
        .hasMessageStartingWith("rank 2 (");
  }
}
