package io.sparkcollectives.internal.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.CollectiveException;
import io.sparkcollectives.api.CollectiveTimeoutException;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.Work;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.TestCluster;
import java.nio.file.Path;
import java.time.Duration;
import java.util.stream.IntStream;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A live rank that never calls. Whatever the others are in, they come back at the deadline. */
@Tag("contract")
@Timeout(300)
@Tag("slow")
class AbsentPeerTest {
  /** Rank 1 sleeps until the group's failure interrupts it, while rank 0 runs {@code calls}. */
  private static void assertTimesOutAt(String call, MarkerFiles markers, RankJobs.Code<?> calls) {
    SparkSession spark = TestCluster.shared();
    String executors = spark.sparkContext().getExecutorIds().mkString(",");
    RankJobs.Code<Boolean> job =
        comm -> {
          try {
            calls.call(comm);
          } catch (CollectiveException e) {
            markers.set("came back", comm.rank());
            throw e;
          }
          return true;
        };
    // A communicator with a split is not kept, so the next job has yet to connect.
    RankJobs.run(spark, 4, comm -> comm.split(0, 0).size());
    assertThatThrownBy(
            () -> RankJobs.run(RankJobs.of(spark, 2).timeout(Duration.ofSeconds(4)), job))
        .cause()
        .isInstanceOf(CollectiveTimeoutException.class)
        .hasMessageStartingWith("rank 1 (")
        .hasMessageContainingAll("did not arrive", call, "is running its own code");
    assertThat(markers.await("came back")).isEqualTo("0");

    assertThat(RankJobs.run(spark, 4, comm -> comm.allGatherObject(comm.attempt()).toString()))
        .containsOnly("[0, 0, 0, 0]");
    assertThat(spark.sparkContext().getExecutorIds().mkString(",")).isEqualTo(executors);
  }

  private static void sleepOnRankOne(Communicator comm) throws InterruptedException {
    if (comm.rank() == 1) {
      Thread.sleep(Long.MAX_VALUE);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"allReduce", "recv", "split"})
  void inTheFirstCall(String call, @TempDir Path directory) {
    assertTimesOutAt(
        call + "(",
        new MarkerFiles(directory),
        comm -> {
          sleepOnRankOne(comm);
          switch (call) {
            case "allReduce" -> comm.allReduce(new int[1], ReduceOp.SUM);
            case "recv" -> comm.recv(Buffer.wrap(new int[1]), 1);
            default -> comm.split(0, 0);
          }
          return true;
        });
  }

  @ParameterizedTest
  @CsvSource({"false, 0", "true, 0", "true, 8"})
  void asynchronousCallsNeverWaitForIt(boolean connected, int arrays, @TempDir Path directory) {
    MarkerFiles markers = new MarkerFiles(directory);
    assertTimesOutAt(
        "operation " + (connected ? 2 + arrays : 1) + ",",
        markers,
        comm -> {
          Buffer values = comm.allocate(ElementType.FLOAT32, 2);
          // A shared stream and Java arrays each put more commands on the stream.
          long unused = comm.stream();
          Runnable calls =
              () -> {
                comm.allReduce(values, ReduceOp.SUM);
                IntStream.range(0, arrays).forEach(i -> comm.allReduce(new int[1], ReduceOp.SUM));
              };
          if (connected) {
            comm.group(calls);
          }
          sleepOnRankOne(comm);
          Work<Void> last = null;
          for (int i = 0; i < 4096 / (1 + arrays); i++) {
            last = comm.async().group(calls);
          }
          markers.set("done", last.isDone());
          return last.await();
        });
    assertThat(markers.await("done")).isEqualTo("false");
  }
}
