package io.sparkcollectives.internal.comm;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.Parts;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.Work;
import io.sparkcollectives.internal.memory.Device;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.TestCluster;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("contract")
@Timeout(600)
class CommunicatorTest {
  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4})
  void everyCallIsRightForEveryTypeAndReduction(int ranks) {
    assertThat(RankJobs.run(ranks, EveryCall::all)).hasSize(ranks).containsOnly(54);
  }

  @Test
  void eachRankKnowsWhoItIs() {
    List<List<Object>> seen =
        RankJobs.run(
            3,
            comm ->
                List.of(
                    comm.rank(),
                    comm.size(),
                    comm.localRank(),
                    comm.attempt(),
                    comm.device() >= 0,
                    comm.stream() != 0));
    boolean gpu = TestCluster.backend() == Backend.NCCL;
    for (int rank = 0; rank < 3; rank++) {
      assertThat(seen.get(rank)).containsExactly(rank, 3, rank, 0, gpu, gpu);
    }
  }

  @Test
  void allRanksHoldTheSameBits() {
    List<double[]> sums =
        RankJobs.run(
            4,
            comm -> {
              double[] values = new Random(comm.rank()).doubles(100_000, -1e9, 1e9).toArray();
              comm.allReduce(values, ReduceOp.SUM);
              return values;
            });
    sums.forEach(sum -> assertThat(Arrays.equals(sum, sums.get(0))).isTrue());
    double first =
        IntStream.range(0, 4).mapToDouble(r -> new Random(r).nextDouble(-1e9, 1e9)).sum();
    assertThat(sums.get(0)[0]).isCloseTo(first, within(1e-3));
  }

  @Test
  void integersWrapAndMinAndMaxDropNaN() {
    RankJobs.run(
        2,
        comm -> {
          boolean first = comm.rank() == 0;
          byte[] small = {(byte) (first ? 120 : 100)};
          comm.allReduce(Buffer.wrap(small), ReduceOp.SUM);
          assertThat(small).containsExactly(-36);
          long[] large = {first ? Long.MAX_VALUE : 1};
          comm.allReduce(large, ReduceOp.SUM);
          assertThat(large).containsExactly(Long.MIN_VALUE);
          for (ReduceOp op : List.of(ReduceOp.MIN, ReduceOp.MAX)) {
            double[] some = {first ? Double.NaN : 2, first ? 3 : Double.NaN, Double.NaN};
            comm.allReduce(some, op);
            assertThat(Arrays.toString(some)).isEqualTo("[2.0, 3.0, NaN]");
          }
          try (Buffer unsigned = comm.allocate(ElementType.UINT32, 1)) {
            unsigned.copyFrom(new int[] {first ? -1 : 1});
            comm.allReduce(unsigned, ReduceOp.MAX);
            assertThat(unsigned.toIntArray()).containsExactly(-1);
          }
          return true;
        });
  }

  @Test
  void pendingCallsRunInOrderAndEndWithoutAWait() {
    RankJobs.run(
        2,
        comm -> {
          long[] array = {1};
          Buffer buffer = comm.allocate(ElementType.INT64, 1);
          buffer.copyFrom(array);
          List<Work<Parts>> gathered = new ArrayList<>();
          for (int i = 0; i < 40; i++) {
            comm.async().allReduce(buffer, ReduceOp.SUM);
            gathered.add(comm.async().allGather(buffer));
          }
          comm.async().allReduce(array, ReduceOp.SUM);
          Buffer wrapped = Buffer.wrap(array);
          Work<Void> last = comm.async().allReduce(wrapped, ReduceOp.SUM);
          wrapped.close();
          buffer.close();
          MarkerFiles.awaitTrue("work that nobody awaits", last::isDone);
          assertThat(array).containsExactly(4);
          for (int i = 0; i < 40; i++) {
            assertThat(gathered.get(i).await().buffer().toLongArray())
                .containsExactly(2L << i, 2L << i);
          }
          comm.async().barrier();
          return true;
        });
  }

  @Test
  void splitsNestAndOrderByKey() {
    List<String> seen =
        RankJobs.run(
            4,
            comm -> {
              Communicator three = comm.split(comm.rank() == 1 ? -1 : 7, -comm.rank());
              Communicator pair = three == null ? null : three.split(three.rank() / 2, 0);
              Communicator again = comm.split(comm.rank() == 1 ? -5 : 7, -comm.rank());
              if (three == null) {
                return "left out " + again;
              }
              new EveryCall(pair, false).movements(ElementType.INT32, 3);
              new EveryCall(three, true).reductions(ElementType.FLOAT64, ReduceOp.SUM, 3);
              return again.allGatherObject(comm.rank()) + " " + pair.allGatherObject(comm.rank());
            });
    assertThat(seen)
        .containsExactly("[3, 2, 0] [0]", "left out null", "[3, 2, 0] [3, 2]", "[3, 2, 0] [3, 2]");
  }

  @Test
  void messagesOnTwoCommunicatorsAreNeverCrossed() {
    List<String> received =
        RankJobs.run(
            2,
            comm -> {
              Communicator other = comm.split(0, 0);
              int peer = 1 - comm.rank();
              int[] onRoot = {comm.rank() == 0 ? 1 : 0};
              int[] onSplit = {comm.rank() == 0 ? 2 : 0};
              // Once connected, a small send ends without its receive.
              for (Communicator each : List.of(comm, other)) {
                each.sendRecv(Buffer.wrap(new int[1]), peer, Buffer.wrap(new int[1]), peer);
              }
              if (comm.rank() == 0) {
                comm.send(Buffer.wrap(onRoot), peer);
                other.send(Buffer.wrap(onSplit), peer);
              } else {
                other.recv(Buffer.wrap(onSplit), peer);
                comm.recv(Buffer.wrap(onRoot), peer);
              }
              return onRoot[0] + " " + onSplit[0];
            });
    assertThat(received).containsExactly("1 2", "1 2");
  }

  @Test
  void badArgumentsThrowBeforeAnythingIsSent() {
    List<Long> sums =
        RankJobs.run(
            2,
            comm -> {
              Communicator half = comm.split(comm.rank(), 0);
              if (comm.rank() == 0) {
                passBadArguments(comm, half);
              }
              long[] sum = {1};
              comm.allReduce(sum, ReduceOp.SUM);
              return sum[0];
            });
    assertThat(sums).containsExactly(2L, 2L);
  }

  private static void passBadArguments(Communicator comm, Communicator half) {
    Buffer four = comm.allocate(ElementType.INT32, 4);
    Buffer closed = comm.allocate(ElementType.INT32, 4);
    closed.close();
    Map<String, Runnable> calls = new LinkedHashMap<>();
    calls.put("root must be a rank from 0 to 1, but is 2", () -> comm.broadcast(four, 2));
    calls.put("root must be a rank from 0 to 1, but is -1", () -> comm.gather(four, -1));
    calls.put("peer must be a rank", () -> comm.async().send(four, 5));
    calls.put("AVG needs a floating type", () -> comm.allReduce(four, ReduceOp.AVG));
    calls.put("closed", () -> comm.allReduce(closed, ReduceOp.SUM));
    calls.put("add up to 3, but the buffer has 4", () -> comm.allToAll(four, new long[] {1, 2}));
    calls.put("each of the 2 ranks", () -> comm.scatter(four, new long[] {4}, 0));
    calls.put("counts[0] is -1", () -> comm.reduceScatter(four, new long[] {-1, 5}, ReduceOp.SUM));
    calls.put(
        "the output must be 8 INT32, but is 4 INT32",
        () -> comm.allGather(four, Buffer.wrap(new int[4])));
    calls.put(
        "must be 2 INT32, but is 2 FLOAT32",
        () -> comm.reduceScatter(four, Buffer.wrap(new float[2]), ReduceOp.SUM));
    calls.put(
        "3 elements do not divide among 2 ranks",
        () -> comm.allToAll(four.slice(0, 3), Buffer.wrap(new int[3])));
    calls.put("The input and the output overlap", () -> comm.allGather(four.slice(0, 2), four));
    calls.put("must pass a buffer", () -> comm.scatter(null, 0));
    calls.put("send to itself only", () -> comm.send(four, 0));
    calls.put("cannot share a buffer", () -> comm.sendRecv(four, 1, four.slice(1, 2), 1));
    calls.put("cannot serialize", () -> comm.broadcastObject(new Object(), 0));
    calls.put(
        "allGather cannot be called inside group", () -> comm.group(() -> comm.allGather(four)));
    calls.put("on which it was opened", () -> comm.group(half::barrier));
    calls.put("on the root communicator", () -> half.withRecovery(() -> 0));
    calls.put("count must be from 0", () -> comm.allocate(ElementType.INT8, -1));
    calls.forEach((message, call) -> assertThatThrownBy(call::run).hasMessageContaining(message));
  }

  @Test
  void aSecondThreadGetsAClearError() {
    RankJobs.run(
        2,
        comm -> {
          FutureTask<Throwable> intruder = new FutureTask<>(() -> catchThrowable(comm::barrier));
          comm.group(
              () -> {
                comm.barrier();
                new Thread(intruder).start();
                MarkerFiles.awaitTrue("the second thread", intruder::isDone);
              });
          assertThat(intruder.get()).hasMessageContaining("Another thread is using");
          // Taking turns is allowed.
          CompletableFuture.runAsync(comm::barrier).get();
          return true;
        });
  }

  @Test
  void tenThousandSmallBroadcastsAreRight() {
    List<Integer> right =
        RankJobs.run(
            2,
            comm -> {
              int count = 0;
              for (int i = 0; i < 10_000; i++) {
                float[] sent = {i, -i, 0.5f};
                float[] values = comm.rank() == 0 ? sent.clone() : new float[3];
                comm.broadcast(Buffer.wrap(values), 0);
                count += Arrays.equals(values, sent) ? 1 : 0;
              }
              return count;
            });
    assertThat(right).containsExactly(10_000, 10_000);
  }

  @Test
  void callsEndWhileAnotherThreadAllocatesAndFrees() {
    List<Integer> right =
        RankJobs.run(
            2,
            comm -> {
              Device device = RankContext.of(comm).arena().device();
              AtomicBoolean stop = new AtomicBoolean();
              CompletableFuture<?> churn =
                  CompletableFuture.runAsync(
                      () -> {
                        while (!stop.get()) {
                          device.memory().free(device.memory().allocate(1 << 20));
                          device.staging().free(device.staging().allocate(1 << 20));
                          LockSupport.parkNanos(100_000);
                        }
                      });
              int count = 0;
              for (int i = 0; i < 1000; i++) {
                int[] sum = {i};
                comm.allReduce(sum, ReduceOp.SUM);
                count += sum[0] == 2 * i ? 1 : 0;
              }
              stop.set(true);
              churn.get();
              return count;
            });
    assertThat(right).containsExactly(1000, 1000);
  }

  @Test
  @Tag("slow")
  void aHundredJobsInARowAreRight() {
    for (int job = 0; job < 100; job++) {
      int own = job;
      List<Integer> sums =
          RankJobs.run(
              2,
              comm -> {
                int[] sum = {own + comm.rank()};
                comm.allReduce(sum, ReduceOp.SUM);
                return sum[0];
              });
      assertThat(sums).containsExactly(2 * job + 1, 2 * job + 1);
    }
  }
}
