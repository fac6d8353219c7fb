package io.sparkcollectives.internal.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.LocalGroup;
import io.sparkcollectives.api.CollectiveTimeoutException;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.PeerFailedException;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.api.Work;
import io.sparkcollectives.internal.session.RankStateMachine;
import io.sparkcollectives.testing.FaultInjection;
import io.sparkcollectives.testing.ForwardingTransport;
import io.sparkcollectives.testing.MarkerFiles;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Where a failed call's error surfaces, under asyncErrorHandling and blockingWait. */
@Timeout(120)
@Tag("slow")
class WaitingModesTest {
  @ParameterizedTest
  @CsvSource({
    "true,  false, error, interrupt",
    "true,  false, stall, interrupt",
    "false, false, error, await",
    "false, false, stall, await",
    "true,  true,  error, call",
    "true,  true,  stall, call",
    "false, true,  error, call",
    "false, true,  stall, call"
  })
  void theErrorSurfacesWhereTheSettingsSay(
      boolean async, boolean blocking, String fault, String place) {
    Map<String, String> settings =
        Map.of(
            "spark.collectives.asyncErrorHandling", "" + async,
            "spark.collectives.blockingWait", "" + blocking,
            "spark.collectives.stallTimeout", "1s");
    CyclicBarrier together = new CyclicBarrier(2);
    CountDownLatch returned = new CountDownLatch(2);
    Set<String> surfaced = ConcurrentHashMap.newKeySet();
    assertThatThrownBy(
            () ->
                LocalGroup.run(
                    2,
                    settings,
                    comm -> {
                      FaultInjection.awaitAllFormed(comm);
                      FaultInjection.swallowCalls(comm);
                      together.await();
                      if (fault.equals("error")) {
                        failWhen(comm, () -> blocking || returned.getCount() == 0);
                      }
                      String at = "call";
                      try {
                        Work<Void> work = comm.async().allReduce(new int[1], ReduceOp.SUM);
                        at = "interrupt";
                        returned.countDown();
                        Thread.sleep(async ? 100_000 : 2500);
                        at = "await";
                        return work.await();
                      } finally {
                        surfaced.add(at);
                      }
                    }))
        .isInstanceOf(
            fault.equals("error") ? TransportException.class : CollectiveTimeoutException.class);
    assertThat(surfaced).containsExactly(place);
  }

  private static void failWhen(Communicator comm, BooleanSupplier isDue) {
    FaultInjection.wrap(
        comm,
        real ->
            new ForwardingTransport(real) {
              @Override
              public Progress poll(long maxWaitNanos) {
                if (isDue.getAsBoolean()) {
                  throw new TransportException("an injected link error");
                }
                return super.poll(maxWaitNanos);
              }
            });
  }

  /** Cleanup such as cublasDestroy waits for every kernel, and so for the abort. */
  @Test
  void aFailureThatHasBeenThrownAbortsWhileTheRankCleansUp() {
    CyclicBarrier together = new CyclicBarrier(2);
    CompletableFuture<Boolean> abortedInCleanup = new CompletableFuture<>();
    assertThatThrownBy(
            () ->
                LocalGroup.run(
                    2,
                    Map.of("spark.collectives.asyncErrorHandling", "false"),
                    comm -> {
                      FaultInjection.awaitAllFormed(comm);
                      together.await();
                      if (comm.rank() == 1) {
                        throw new IllegalStateException("the first cause");
                      }
                      RankStateMachine state =
                          (RankStateMachine) FaultInjection.reach(comm, "rank", "session", "state");
                      MarkerFiles.awaitTrue("the failure", state::isDecided);
                      assertThat(state.isDataPlaneGone()).isFalse();
                      assertThatThrownBy(comm::barrier).isInstanceOf(PeerFailedException.class);
                      MarkerFiles.awaitTrue("the abort", state::isDataPlaneGone);
                      return abortedInCleanup.complete(true);
                    }))
        .hasMessageContaining("the first cause");
    assertThat(abortedInCleanup).isCompleted();
  }

  @Test
  void askingWhetherWorkIsDoneCountsAsWaiting() {
    Map<String, String> settings =
        Map.of(
            "spark.collectives.asyncErrorHandling",
            "false",
            "spark.collectives.stallTimeout",
            "1s");
    assertThatThrownBy(
            () ->
                LocalGroup.run(
                    2,
                    settings,
                    comm -> {
                      Work<Void> done = comm.async().barrier();
                      done.await();
                      FaultInjection.swallowCalls(comm);
                      Work<Void> stuck = comm.async().barrier();
                      MarkerFiles.awaitTrue(
                          "the deadline",
                          () -> {
                            boolean stuckIsDone = stuck.isDone();
                            return done.isDone() && stuckIsDone;
                          });
                      return 0;
                    }))
        .isInstanceOf(CollectiveTimeoutException.class);
  }
}
