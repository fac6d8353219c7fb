package io.sparkcollectives.internal.faults;

import static io.sparkcollectives.testing.FaultInjection.awaitAllFormed;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.sparkcollectives.LocalGroup;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.CollectiveException;
import io.sparkcollectives.api.CollectiveMismatchException;
import io.sparkcollectives.api.CollectiveTimeoutException;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.testing.FaultInjection;
import io.sparkcollectives.testing.ForwardingTransport;
import io.sparkcollectives.testing.MarkerFiles;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Recovery among ranks that are threads, over real sockets. */
@Timeout(300)
class RecoveryTest {
  private static final Map<String, String> QUICK = Map.of("spark.collectives.stallTimeout", "2s");

  private static long sumOfRanks(Communicator comm, int count) {
    long[] values = new long[count];
    Arrays.fill(values, comm.rank() + 1);
    comm.allReduce(values, ReduceOp.SUM);
    assertThat(Arrays.stream(values).distinct()).hasSize(1);
    return values[0];
  }

  @Test
  void aHundredAndTwentyRanksOutliveASilentLink() {
    List<String> results =
        LocalGroup.run(
            120,
            Map.of("spark.collectives.stallTimeout", "5s"),
            comm -> {
              // The relay lets 10 kB through: the link dies within the ring's third step.
              try (AutoCloseable link =
                  comm.rank() == 57 ? FaultInjection.silenceLinkAfter(comm, 58, () -> {}) : null) {
                return comm.withRecovery(() -> sumOfRanks(comm, 70_000))
                    + " after "
                    + comm.recoveries();
              }
            });
    assertThat(results).hasSize(120).containsOnly(120 * 121 / 2 + " after 1");
  }

  @Test
  void recoveriesAreCountedInARowForEachStep() {
    List<Integer> recoveries =
        LocalGroup.run(
            3,
            // The pauses between recoveries are parts of its stallTimeout.
            QUICK,
            comm -> {
              awaitAllFormed(comm);
              for (int step = 0; step < 3; step++) {
                int lastToFail = comm.recoveries() + 2;
                long sum =
                    comm.withRecovery(
                        () -> {
                          if (comm.rank() == 2 && comm.recoveries() <= lastToFail) {
                            FaultInjection.failNextCall(comm);
                          }
                          return sumOfRanks(comm, 3);
                        });
                assertThat(sum).isEqualTo(6);
              }
              return comm.recoveries();
            });
    assertThat(recoveries).containsOnly(9);
  }

  @Test
  void aStepThatAlwaysStallsUsesUpItsRecoveries() {
    AtomicInteger runs = new AtomicInteger();
    assertThatThrownBy(
            () ->
                LocalGroup.run(
                    2,
                    Map.of(
                        "spark.collectives.stallTimeout",
                        "2s",
                        "spark.collectives.maxRecoveries",
                        "1"),
                    comm ->
                        comm.withRecovery(
                            () -> {
                              if (comm.rank() == 0) {
                                runs.incrementAndGet();
                                FaultInjection.swallowCalls(comm);
                              }
                              return sumOfRanks(comm, 3);
                            })))
        .isInstanceOf(CollectiveTimeoutException.class)
        .hasMessageContainingAll(
            "All ranks arrived at operation 1", "stallTimeout", "maxRecoveries (1)");
    assertThat(runs).hasValue(2);
  }

  @Test
  void aStepRunsAgainEvenIfItHidesOrWrapsTheError() {
    List<Long> sums =
        LocalGroup.run(
            2,
            comm -> {
              awaitAllFormed(comm);
              return comm.withRecovery(
                  () -> {
                    if (comm.rank() == 0 && comm.recoveries() == 0) {
                      FaultInjection.failNextCall(comm);
                    }
                    try {
                      return sumOfRanks(comm, 3);
                    } catch (CollectiveException e) {
                      if (comm.rank() == 0) {
                        return -1L;
                      }
                      throw new IOException(e);
                    }
                  });
            });
    assertThat(sums).containsExactly(3L, 3L);
  }

  @Test
  void whatAFailedRunMadeIsGone() {
    LocalGroup.run(
        2,
        comm -> {
          List<Runnable> leftOvers = new ArrayList<>();
          Buffer older = comm.allocate(ElementType.INT32, 1);
          comm.withRecovery(
              () -> {
                if (comm.recoveries() == 0) {
                  Communicator child = comm.split(0, 0);
                  leftOvers.add(comm.allocate(ElementType.INT32, 1)::toIntArray);
                  leftOvers.add(child::barrier);
                  comm.barrier();
                  FaultInjection.failNextCall(comm);
                  comm.barrier();
                }
                return 0;
              });
          leftOvers.forEach(
              use -> assertThatThrownBy(use::run).hasMessageContaining("withRecovery"));
          assertThat(leftOvers).hasSize(2);
          return older.toIntArray();
        });
  }

  @Test
  void aRankThatIsLateForTheStepStillJoinsTheRebuilding() {
    List<Long> sums =
        LocalGroup.run(
            2,
            QUICK,
            comm -> {
              awaitAllFormed(comm);
              if (comm.rank() == 1) {
                MarkerFiles.awaitTrue("the new epoch", () -> comm.recoveries() == 1);
              }
              return comm.withRecovery(
                  () -> {
                    if (comm.recoveries() == 0) {
                      FaultInjection.failNextCall(comm);
                    }
                    return sumOfRanks(comm, 3);
                  });
            });
    assertThat(sums).containsExactly(3L, 3L);
  }

  @Test
  void stepsPassWhileTheCoordinatorCannotBeReached() {
    CyclicBarrier together = new CyclicBarrier(2);
    List<Long> sums =
        LocalGroup.run(
            2,
            comm -> {
              awaitAllFormed(comm);
              Callable<Long> steps =
                  () -> {
                    together.await();
                    long[] sum = {0};
                    for (int i = 0; i < 10; i++) {
                      comm.withRecovery(
                          () -> {
                            sum[0]++;
                            comm.allReduce(sum, ReduceOp.MAX);
                            return sum;
                          });
                    }
                    together.await();
                    return sum[0];
                  };
              if (comm.rank() == 1) {
                return steps.call();
              }
              Object runner = FaultInjection.reach(comm, "rank", "session", "task", "this$0");
              synchronized (FaultInjection.reach(runner, "coordinator")) {
                return steps.call();
              }
            });
    assertThat(sums).containsExactly(10L, 10L);
  }

  @Test
  void aRankThatMissesTheEndOfAVoteDoesNotRunTheStepAgain() {
    CompletableFuture<Boolean> firstRankPassed = new CompletableFuture<>();
    List<String> results =
        LocalGroup.run(
            2,
            comm -> {
              awaitAllFormed(comm);
              AtomicInteger runs = new AtomicInteger();
              for (int step = 0; step < 2; step++) {
                comm.withRecovery(
                    () -> {
                      if (runs.incrementAndGet() == 1 && comm.rank() == 1) {
                        FaultInjection.wrap(
                            comm,
                            real ->
                                new ForwardingTransport(real) {
                                  @Override
                                  public Progress poll(long maxWaitNanos) {
                                    while (!canStart()) {
                                      super.poll(maxWaitNanos);
                                    }
                                    firstRankPassed.join();
                                    throw new TransportException("an error at the very end");
                                  }
                                });
                      }
                      return 0;
                    });
                if (step == 0) {
                  firstRankPassed.complete(true);
                  assertThat(runs).hasValue(1);
                }
              }
              return "recoveries " + comm.recoveries();
            });
    assertThat(results).containsExactly("recoveries 1", "recoveries 1");
  }

  @Test
  void stepsDoNotNest() {
    assertThatThrownBy(() -> LocalGroup.run(1, c -> c.withRecovery(() -> c.withRecovery(() -> 0))))
        .hasMessageContaining("within its own step");
  }

  @Test
  void anExceptionFromAStepFailsTheGroupEvenIfItIsCaught() {
    assertThatThrownBy(
            () ->
                LocalGroup.run(
                    2, comm -> catchThrowable(() -> comm.withRecovery(() -> 1 / comm.rank()))))
        .isInstanceOf(ArithmeticException.class);
  }

  @Test
  void aCallThatOnlySomeRanksWouldRepeatIsAMismatch() {
    assertThatThrownBy(
            () ->
                LocalGroup.run(
                    2,
                    comm -> {
                      long sum = comm.rank() == 0 ? sumOfRanks(comm, 1) : 0;
                      return comm.withRecovery(() -> comm.rank() == 0 ? sum : sumOfRanks(comm, 1));
                    }))
        .isInstanceOf(CollectiveMismatchException.class)
        .hasMessageContaining("rank 1 called allReduce(1 INT64, SUM, in withRecovery)");
  }
}
