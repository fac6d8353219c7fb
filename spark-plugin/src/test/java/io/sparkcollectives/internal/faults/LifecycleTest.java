package io.sparkcollectives.internal.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.sparkcollectives.LocalGroup;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.CollectiveTimeoutException;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.LocalFunction;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.internal.comm.LocalGroupRunner;
import io.sparkcollectives.internal.comm.TransportConnector;
import io.sparkcollectives.internal.common.PauseAwareClock;
import io.sparkcollectives.internal.coordinator.Coordinator;
import io.sparkcollectives.internal.coordinator.CoordinatorListener;
import io.sparkcollectives.internal.memory.HostDevice;
import io.sparkcollectives.internal.memory.SharedRegion;
import io.sparkcollectives.internal.protocol.FailureConfig;
import io.sparkcollectives.internal.protocol.GroupId;
import io.sparkcollectives.internal.protocol.GroupSpec;
import io.sparkcollectives.internal.protocol.RankLocation;
import io.sparkcollectives.internal.rpc.SparkObjectCodec;
import io.sparkcollectives.internal.session.RankStateMachine;
import io.sparkcollectives.internal.transport.Transport;
import io.sparkcollectives.internal.transport.cpu.CpuTransport;
import io.sparkcollectives.testing.FaultInjection;
import io.sparkcollectives.testing.ForwardingTransport;
import io.sparkcollectives.testing.MarkerFiles;
import java.io.File;
import java.net.InetAddress;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The start and the end of a group whose ranks are threads, with real sockets under the faults. */
@Timeout(300)
class LifecycleTest {
  private static final FailureConfig FAILURE_CONFIG =
      new FailureConfig(Duration.ofSeconds(2), Duration.ofSeconds(2), 3, true, false);

  private static Transport tcp(int rank, int size) {
    return new CpuTransport(InetAddress.getLoopbackAddress(), rank, size, true, new SharedRegion());
  }

  private static <T> List<T> run(int ranks, Transport.Factory transports, LocalFunction<T> code) {
    SparkObjectCodec codec = SparkObjectCodec.java(LifecycleTest.class.getClassLoader());
    return new LocalGroupRunner(ranks, FAILURE_CONFIG, transports, rank -> new HostDevice(), codec)
        .run(code);
  }

  /** Like NCCL's, this transport's start does not end without every rank. */
  private static Transport neverConnecting(int rank, int size, Runnable onPoll) {
    return new ForwardingTransport(tcp(rank, size)) {
      @Override
      public Progress poll(long maxWaitNanos) {
        onPoll.run();
        LockSupport.parkNanos(maxWaitNanos);
        return new Progress(0, true, 0);
      }
    };
  }

  @Test
  void aRankThatRunsOutOfMemoryWhileConnectingIsTheCause() {
    Transport.Factory transports =
        (rank, size) ->
            neverConnecting(
                rank,
                size,
                () -> {
                  if (rank == 1) {
                    throw new TransportException("Cuda failure 'out of memory'");
                  }
                });
    assertThatThrownBy(() -> run(3, transports, comm -> 0))
        .isInstanceOf(TransportException.class)
        .hasMessageStartingWith("rank 1 (")
        .hasMessageContainingAll("connect", "out of memory");
  }

  private final Coordinator coordinator =
      new Coordinator(new PauseAwareClock(System::nanoTime), new CoordinatorListener());

  private static List<RankStateMachine> threeRanks() {
    GroupSpec spec = new GroupSpec(new GroupId(1, 0), 3, FAILURE_CONFIG);

    PauseAwareClock clock = new PauseAwareClock(System::nanoTime);
    return IntStream.range(0, 3)
        .mapToObj(
            rank ->
                new RankStateMachine(
                    spec,
                    rank,
                    new RankLocation("" + rank, "host"),
                    clock,
                    Runnable::run,
                    () -> {}))
        .toList();
  }

  private static List<TransportConnector> connectionsOf(List<RankStateMachine> states) {
    Transport.Factory transports = (rank, size) -> neverConnecting(rank, size, () -> {});
    return states.stream().map(state -> new TransportConnector(state, transports)).toList();
  }

  private void heartbeat(RankStateMachine state) {
    state.apply(coordinator.onHeartbeat(state.heartbeat()));
  }

  @Test
  void noSurvivorAbortsUntilAllHaveHalted() {
    List<RankStateMachine> states = threeRanks();
    connectionsOf(states).forEach(connection -> connection.open(true));
    states.forEach(this::heartbeat);
    coordinator.executorLost("2", "it exited");
    IntStream.range(0, 3).forEach(again -> heartbeat(states.get(0)));
    assertThat(states.get(0).isBroken()).isTrue();
    assertThat(states.get(0).isDataPlaneGone()).isFalse();

    Stream.of(1, 1, 0).map(states::get).forEach(this::heartbeat);
    assertThat(states.subList(0, 2)).allMatch(RankStateMachine::isDataPlaneGone);
    assertThat(states.get(0).error())
        .hasMessageStartingWith("rank 2 (executor 2 on host) was lost");
  }

  @Test
  void aRankThatPassesTheRendezvousButNeverJoinsIsNamed() {
    List<RankStateMachine> states = threeRanks();
    List<TransportConnector> connections = connectionsOf(states);
    List<byte[]> bootstrapInfos = connections.stream().map(each -> each.open(false)).toList();
    connections.subList(0, 2).forEach(each -> each.connect(bootstrapInfos));
    MarkerFiles.awaitTrue(
        "all transports to be freed",
        () -> {
          coordinator.tick();
          connections.forEach(each -> each.poll(0));
          states.forEach(this::heartbeat);
          return states.stream().allMatch(RankStateMachine::isDataPlaneGone);
        });
    assertThat(states.get(0).error())
        .isInstanceOf(CollectiveTimeoutException.class)
        .hasMessageStartingWith("rank 2 (executor 2 on host) did not arrive")
        .hasMessageContaining("connect");
  }

  @Test
  void anAbortThatNeverReturnsFailsTheGroup() {
    assertThatThrownBy(
            () ->
                LocalGroup.run(
                    2,
                    Map.of("spark.collectives.stallTimeout", "2s"),
                    comm -> {
                      FaultInjection.awaitAllFormed(comm);
                      return comm.withRecovery(
                          () -> {
                            if (comm.rank() == 1) {
                              FaultInjection.hangOnAbort(comm);
                              FaultInjection.failNextCall(comm);
                            }
                            return comm.allGatherObject(0);
                          });
                    }))
        .hasMessageContainingAll("rank 1", "Aborting the communicator did not return");
  }

  @Test
  void aTransportIsAbortedOnceAndLaterCallsThrow() {
    AtomicInteger aborts = new AtomicInteger();
    Transport.Factory counting =
        (rank, size) ->
            new ForwardingTransport(tcp(rank, size)) {
              @Override
              public void abort() {
                aborts.incrementAndGet();
                super.abort();
              }
            };
    List<Communicator> kept = new CopyOnWriteArrayList<>();
    List<Buffer> buffers = new CopyOnWriteArrayList<>();
    for (int round = 1; round <= 30; round++) {
      // The watchdog's abort races with the rank's own, and a second close with both.
      assertThatThrownBy(
              () ->
                  run(
                      2,
                      counting,
                      comm -> {
                        kept.add(comm);
                        buffers.add(comm.allocate(ElementType.INT32, 4));
                        Buffer pending = comm.allocate(ElementType.INT32, 4);
                        comm.async().allReduce(pending, ReduceOp.SUM);
                        pending.close();
                        pending.close();
                        throw new IllegalStateException("the end");
                      }))
          .hasMessage("the end");
      assertThat(aborts).hasValue(2 * round);
    }
    kept.forEach(comm -> assertThatThrownBy(comm::barrier).hasMessageContaining("has ended"));
    buffers.forEach(
        buffer -> assertThatThrownBy(buffer::toIntArray).hasMessageContaining("closed"));
  }

  @Test
  @Tag("slow")
  void fiveHundredGroupsLeaveNothingBehind() {
    LongSupplier descriptors = () -> new File("/proc/self/fd").list().length;
    LongSupplier threads =
        () ->
            Thread.getAllStackTraces().keySet().stream()
                .filter(t -> t.getName().startsWith("collectives-"))
                .count();
    runGroup(true);
    long[] before = {descriptors.getAsLong(), threads.getAsLong(), HostDevice.bytesInUse()};
    for (int group = 1; group <= 500; group++) {
      assertThat(runGroup(group % 5 == 0)).isEqualTo(group % 5 != 0);
    }
    MarkerFiles.awaitTrue("threads to end", () -> threads.getAsLong() <= before[1]);
    assertThat(descriptors.getAsLong()).isLessThan(before[0] + 20);
    assertThat(HostDevice.bytesInUse()).isLessThanOrEqualTo(before[2]);
  }

  private static boolean runGroup(boolean aborted) {
    LocalFunction<Void> code =
        comm -> {
          Buffer unclosed = comm.allocate(ElementType.FLOAT32, 50_000);
          comm.allReduce(unclosed, ReduceOp.SUM);
          if (aborted && comm.rank() == 0) {
            throw new IllegalStateException("aborted");
          }
          return comm.async().allReduce(unclosed, ReduceOp.SUM).await();
        };
    return catchThrowable(() -> LocalGroup.run(3, code)) == null;
  }
}
