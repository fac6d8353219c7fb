package io.sparkcollectives.internal.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.CollectiveException;
import io.sparkcollectives.api.CollectiveTimeoutException;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.PeerFailedException;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.Work;
import io.sparkcollectives.testing.Background;
import io.sparkcollectives.testing.FaultInjection;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.StopsSharedCluster;
import io.sparkcollectives.testing.TestCluster;
import java.nio.file.Path;
import java.text.ParseException;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.function.MapFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Ranks that throw, sleep, stall, die and freeze, on executors of their own. */
@Tag("contract")
@Timeout(300)
@StopsSharedCluster
@Tag("slow")
@Tag("scheduling")
class RankFaultsTest {
  private static final int STALL_SECONDS = 3;
  private static SparkSession spark;

  private MarkerFiles markers;

  @BeforeAll
  static void start() {
    spark = TestCluster.start(4, Map.of("spark.collectives.stallTimeout", STALL_SECONDS + "s"));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @BeforeEach
  void prepare(@TempDir Path directory) {
    markers = new MarkerFiles(directory);
    TestCluster.awaitExecutors(spark, 4);
  }

  /** Every sum that it sees must be whole, in an attempt that fails too. */
  private static long sumInALoop(Communicator comm, MarkerFiles markers, IntConsumer eachRound) {
    long[] values = new long[20_000];
    try {
      for (int round = 0; round < 20; round++) {
        eachRound.accept(round);
        Arrays.fill(values, comm.rank() + 1);
        comm.allReduce(values, ReduceOp.SUM);
        if (Arrays.stream(values).anyMatch(sum -> sum != 10)) {
          markers.set("partial", round);
        }
      }
    } catch (CollectiveException e) {
      markers.set("error-" + comm.attempt() + "-" + comm.rank(), e);
      throw e;
    }
    return values[0] + 100L * comm.attempt();
  }

  @Test
  void aKilledExecutorLeadsToARetryWithTheRightSum() {
    MarkerFiles markers = this.markers;
    List<Long> sums =
        RankJobs.run(
            spark,
            4,
            comm ->
                sumInALoop(
                    comm,
                    markers,
                    round -> {
                      if (round == 10 && comm.rank() == 2 && comm.attempt() == 0) {
                        FaultInjection.killThisExecutor();
                      }
                    }));
    assertThat(sums).containsExactly(110L, 110L, 110L, 110L);
    assertThat(markers.has("partial")).as("a partial sum").isFalse();
    assertThat(markers.await("error-0-0")).containsAnyOf("rank 2", "killed");
  }

  @Test
  void aDeathThatTheTransportNeverReportsEndsAParentAndItsSplit() {
    MarkerFiles markers = this.markers;
    List<Integer> attempts =
        RankJobs.run(
            spark,
            4,
            comm -> {
              Communicator pair = comm.split(comm.rank() / 2, 0);
              if (comm.attempt() == 0 && comm.rank() == 3) {
                IntStream.range(0, 3).forEach(rank -> markers.await("pending-" + rank));
                Runtime.getRuntime().halt(1);
              }
              // No connection to rank 3 has carried data, so its death breaks none.
              List<Work<Void>> pending = List.of(comm.async().barrier(), pair.async().barrier());
              markers.set("pending-" + comm.rank(), true);
              if (comm.attempt() == 0) {
                markers.set(
                    "ended-" + comm.rank(),
                    pending.stream().map(w -> catchThrowable(w::await)).toList());
              }
              return comm.attempt();
            });
    assertThat(attempts).containsOnly(1);
    for (int rank = 0; rank < 3; rank++) {
      assertThat(markers.await("ended-" + rank)).contains("Exception").doesNotContain("null");
    }
  }

  @Test
  @Tag("sockets")
  void aSilentLinkIsRebuiltInPlace() {
    // A communicator with a split is not kept, so the next job opens sockets that can be silenced.
    RankJobs.run(spark, 4, comm -> comm.split(0, 0).size());
    List<String> results =
        RankJobs.run(
            spark,
            4,
            comm -> {
              Buffer resident = comm.allocate(ElementType.INT64, 100_000);
              resident.copyFrom(
                  LongStream.generate(() -> comm.rank() + 1).limit(100_000).toArray());
              Callable<long[]> sum =
                  () -> {
                    Buffer copy = comm.allocate(ElementType.INT64, 100_000);
                    copy.copyFrom(resident);
                    comm.allReduce(copy, ReduceOp.SUM);
                    return copy.toLongArray();
                  };
              Runnable warmUp = () -> comm.withRecovery(sum);
              try (AutoCloseable link =
                  comm.rank() == 0 ? FaultInjection.silenceLinkAfter(comm, 1, warmUp) : null) {
                if (link == null) {
                  warmUp.run();
                }
                assertThat(comm.withRecovery(sum)).containsOnly(10);
              }
              return "attempt " + comm.attempt() + ", recoveries " + comm.recoveries();
            });
    assertThat(results).hasSize(4).containsOnly("attempt 0, recoveries 1");
  }

  @Test
  void recoveryRebuildsSplitsAndKeepsCommunicatorsValid() {
    List<String> results =
        RankJobs.run(
            spark,
            4,
            comm -> {
              Communicator pair = comm.split(comm.rank() / 2, 0);
              String inStep =
                  comm.withRecovery(
                      () -> {
                        Communicator odd = comm.split(comm.rank() % 2, 0);
                        if (comm.rank() == 1 && comm.recoveries() < 2) {
                          FaultInjection.failNextCall(comm);
                        }
                        return pair.allGatherObject(comm.rank())
                            + ""
                            + odd.allGatherObject(comm.rank());
                      });
              return inStep + pair.allGatherObject(comm.recoveries()) + comm.attempt();
            });
    assertThat(results)
        .containsExactly(
            "[0, 1][0, 2][2, 2]0",
            "[0, 1][1, 3][2, 2]0",
            "[2, 3][0, 2][2, 2]0",
            "[2, 3][1, 3][2, 2]0");
  }

  @Test
  void anErrorOutsideWithRecoveryRetriesTheStageEvenIfItIsCaught() {
    MarkerFiles markers = this.markers;
    List<Integer> attempts =
        RankJobs.run(
            spark,
            2,
            comm -> {
              if (comm.attempt() == 0 && comm.rank() == 1) {
                FaultInjection.failNextCall(comm);
              }
              markers.set("caught-" + comm.attempt() + comm.rank(), catchThrowable(comm::barrier));
              return comm.attempt();
            });
    assertThat(attempts).containsExactly(1, 1);
    assertThat(markers.await("caught-01"))
        .contains("TransportException", "rank 1", "operation 1, barrier", "an injected link error");
  }

  @Test
  void aPausedExecutorIsNamedAndCannotDisturbTheNextAttempt() {
    MarkerFiles markers = this.markers;
    // Three ranks leave a slot, so the retry can start while the executor is still frozen.
    List<Long> sums =
        RankJobs.run(
            spark,
            3,
            comm -> {
              long[] sum = new long[1];
              for (int round = 0; round < 50; round++) {
                if (round == 5 && comm.attempt() == 0 && comm.rank() == 1) {
                  markers.set("pid", ProcessHandle.current().pid());
                  FaultInjection.signal("STOP", ProcessHandle.current().pid());
                } else if (round == 5 && comm.attempt() == 1 && comm.rank() == 0) {
                  FaultInjection.signal("CONT", Long.parseLong(markers.await("pid")));
                }
                sum[0] = round + 100L * comm.attempt();
                try {
                  comm.allReduce(sum, ReduceOp.SUM);
                } catch (PeerFailedException e) {
                  markers.set("error-" + comm.rank(), e.getMessage());
                  throw e;
                }
                assertThat(sum).containsExactly(3 * (round + 100L * comm.attempt()));
              }
              return sum[0];
            });
    assertThat(sums).containsExactly(447L, 447L, 447L);
    MarkerFiles.awaitTrue("a failure", () -> markers.has("error-0") || markers.has("error-2"));
    assertThat(markers.await(markers.has("error-0") ? "error-0" : "error-2"))
        .startsWith("rank 1 (executor ")
        .contains("sent no heartbeat", "spark.collectives.stallTimeout");
    long paused = Long.parseLong(markers.await("pid"));
    MarkerFiles.awaitTrue("the paused executor's end", () -> ProcessHandle.of(paused).isEmpty());
  }

  @Test
  void anAbortThatNeverReturnsEndsTheExecutor() {
    MarkerFiles markers = this.markers;
    List<Long> pids =
        RankJobs.run(
            spark,
            2,
            comm -> {
              if (comm.attempt() == 0 && comm.rank() == 1) {
                markers.set("pid", ProcessHandle.current().pid());
                FaultInjection.hangOnAbort(comm);
                FaultInjection.failNextCall(comm);
              }
              comm.withRecovery(() -> comm.allGatherObject(0));
              return ProcessHandle.current().pid();
            });
    long stuck = Long.parseLong(markers.await("pid"));
    assertThat(pids).hasSize(2).doesNotContain(stuck);
    MarkerFiles.awaitTrue("the executor's end", () -> ProcessHandle.of(stuck).isEmpty());
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void theDriverShowsARanksOwnException(int callsBefore) {
    MarkerFiles markers = this.markers;
    assertThatThrownBy(
            () ->
                RankJobs.run(
                    spark,
                    4,
                    comm -> {
                      markers.set("attempt-" + comm.attempt(), true);
                      for (int call = 0; ; call++) {
                        if (comm.rank() == 3 && call == callsBefore) {
                          throw new ParseException("bad record", 17);
                        }
                        comm.barrier();
                      }
                    }))
        .hasMessageContainingAll("rank 3 (executor ", "bad record")
        .cause()
        .isInstanceOfSatisfying(
            ParseException.class, e -> assertThat(e.getErrorOffset()).isEqualTo(17));
    assertThat(markers.has("attempt-1")).as("a retry").isFalse();
  }

  @Test
  void aLateRankIsNamedAndWoken() {
    MarkerFiles markers = this.markers;
    assertThatThrownBy(
            () ->
                RankJobs.run(
                    RankJobs.of(spark, 4).timeout(Duration.ofSeconds(STALL_SECONDS + 2)),
                    comm -> {
                      comm.barrier();
                      comm.barrier();
                      if (comm.rank() == 2) {
                        markers.set("woken", catchThrowable(() -> Thread.sleep(600_000)));
                      }
                      comm.allReduce(new double[5], ReduceOp.SUM);
                      return true;
                    }))
        .cause()
        .isInstanceOf(CollectiveTimeoutException.class)
        .hasMessageStartingWith("rank 2 (executor ")
        .hasMessageContainingAll("operation 3, allReduce", "own code", "spark.collectives.timeout");
    assertThat(markers.await("woken")).contains("InterruptedException");
  }

  @Test
  void aSlowRankIsNotStuckAndSlowInputIsNotLate() {
    long fiveStalls = 5 * 1000L * STALL_SECONDS;
    Dataset<Long> slowOnRankZero =
        spark
            .range(0, 2, 1, 2)
            .map(
                (MapFunction<Long, Long>)
                    id -> {
                      Thread.sleep(id == 0 ? fiveStalls : 0);
                      return id;
                    },
                Encoders.LONG());
    RankedDataset impatient =
        Collectives.on(slowOnRankZero.toDF()).ranks(2).timeout(Duration.ofSeconds(5));
    CompletableFuture<List<List<Integer>>> slowInput =
        Background.supply(
            () -> RankJobs.run(impatient, comm -> comm.allGatherObject(comm.attempt())));
    List<List<Integer>> slowCode =
        RankJobs.run(
            spark,
            2,
            comm -> {
              Thread.sleep(comm.rank() == 0 ? fiveStalls : 0);
              return comm.allGatherObject(comm.attempt());
            });
    assertThat(slowCode).containsExactly(List.of(0, 0), List.of(0, 0));
    assertThat(slowInput.join()).isEqualTo(slowCode);
  }

  @Test
  void rowsOfTwoAttemptsNeverMix() {
    MarkerFiles markers = this.markers;
    StructType schema = new StructType().add("token", DataTypes.LongType);
    Dataset<Long> written =
        RankJobs.of(spark, 4)
            .mapRanks(
                schema,
                (comm, shard) -> {
                  long token = comm.broadcastObject(new Random().nextLong(), 0);
                  return Collections.nCopies(10, RowFactory.create(token)).iterator();
                })
            .map(
                (MapFunction<Row, Long>)
                    row -> {
                      if (TaskContext.getPartitionId() == 3 && !markers.has("lost")) {
                        markers.set("lost", true);
                        Thread.sleep(1000);
                        Runtime.getRuntime().halt(1);
                      }
                      return row.getLong(0);
                    },
                Encoders.LONG());
    try {
      List<Long> tokens = written.collectAsList();
      assertThat(tokens).hasSize(40).containsOnly(tokens.get(0));
    } catch (Exception e) {
      assertThat(e).hasMessageContaining("indeterminate");
    }
    assertThat(markers.has("lost")).isTrue();
  }
}
