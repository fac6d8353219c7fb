package io.sparkcollectives.internal.transport.cpu;

import static io.sparkcollectives.api.ElementType.FLOAT32;
import static io.sparkcollectives.api.ElementType.INT32;
import static io.sparkcollectives.api.ElementType.INT8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.management.UnixOperatingSystemMXBean;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.internal.common.Endpoint;
import io.sparkcollectives.internal.common.Secrets;
import io.sparkcollectives.internal.memory.HostDevice;
import io.sparkcollectives.internal.transport.Operation.AllReduce;
import io.sparkcollectives.internal.transport.Operation.Broadcast;
import io.sparkcollectives.internal.transport.Operation.Connect;
import io.sparkcollectives.internal.transport.Operation.Exchange;
import io.sparkcollectives.internal.transport.Operation.Message;
import io.sparkcollectives.internal.transport.Span;
import io.sparkcollectives.internal.transport.cpu.Loopback.Rank;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** How connections are made, refused and ended. */
@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
@ParameterizedClass
@EnumSource(names = {"NONE", "ALL"})
@Tag("slow")
class CpuConnectionsTest {
  @Parameter Loopback.Sharing sharing;
  private static final long MILLISECOND = 1_000_000;

  @Test
  void eightRanksStartAHundredTimesAndLeaveNothing() throws IOException {
    long mappings = SharedMemoryTest.mappings();
    var system = (UnixOperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
    long descriptors = system.getOpenFileDescriptorCount();
    long memory = HostDevice.bytesInUse();
    for (int i = 0; i < 100; i++) {
      try (Loopback group = new Loopback(8, sharing)) {
        group.onEach(CpuConnectionsTest::checkSum);
      }
    }
    // A leak would cost at least one descriptor a group.
    assertThat(system.getOpenFileDescriptorCount()).isLessThan(descriptors + 100);
    assertThat(HostDevice.bytesInUse()).isLessThanOrEqualTo(memory);
    assertThat(SharedMemoryTest.mappings()).isLessThanOrEqualTo(mappings);
  }

  @Test
  void dropsStrayClientsAndGoesOn() throws IOException {
    byte[] noise = new byte[4096];
    new Random(1).nextBytes(noise);
    byte[] hugeLength = ByteBuffer.allocate(64).putLong(0).putLong(Long.MAX_VALUE).array();
    try (Loopback group = new Loopback(3, sharing);
        SocketChannel silent = SocketChannel.open(group.rank(1).address())) {
      Rank target = group.rank(1);
      Span sum = startSum(target);
      for (byte[] message : List.of(noise, hugeLength)) {
        try (SocketChannel stray = SocketChannel.open(target.address())) {
          stray.write(ByteBuffer.wrap(message));
          pollUntilDropped(target, stray);
        }
      }
      finishSum(group, target, sum);
      assertThat(silent.read(ByteBuffer.allocate(64)))
          .as("its challenge, which it never answered")
          .isPositive();
    }
  }

  @Test
  void refusesARankWithTheWrongSecret() throws IOException {
    try (Loopback group = new Loopback(2, sharing);
        Loopback other = new Loopback(2, sharing)) {
      Rank target = group.rank(1);
      Span sum = startSum(target);
      Rank stray = other.rank(0);
      byte[] wrongInfo =
          new CpuBootstrapInfo(new Endpoint(target.address(), Secrets.newSecret()), true).encode();
      stray.run(new Connect(List.of(stray.transport.bootstrapInfo(), wrongInfo)));
      startSum(stray);
      assertThatThrownBy(
              () -> {
                while (!stray.poll(MILLISECOND)) {
                  target.poll(MILLISECOND);
                }
              })
          .isInstanceOf(TransportException.class)
          .hasMessageContaining("the connection to rank 1 failed");
      finishSum(group, target, sum);
    }
  }

  @Test
  void aSlowCallerThatWasDroppedAmongSilentClientsCallsAgain() throws IOException {
    List<SocketChannel> silent = new ArrayList<>();
    try (Loopback group = new Loopback(2, sharing)) {
      Span[] sums = {startSum(group.rank(0)), startSum(group.rank(1))};
      group.rank(0).poll(0);
      for (int i = 0; i < 100; i++) {
        silent.add(SocketChannel.open(group.rank(1).address()));
      }
      pollUntilDropped(group.rank(1), silent.get(0));
      group.onEach(Rank::finish);
      assertThat(SpanElements.read(sums[0])).containsExactly(2);
    } finally {
      for (SocketChannel client : silent) {
        client.close();
      }
    }
  }

  @Test
  void connectsWhileDataKeepsMoving() {
    try (Loopback group = new Loopback(3, sharing)) {
      Rank caller = group.rank(0);
      Rank sender = group.rank(1);
      Rank busy = group.rank(2);
      Span small = busy.span(INT32, 1L);
      List<Message> out = Collections.nCopies(10_000, new Message(2, sender.span(INT8, 1000L)));
      List<Message> in = new ArrayList<>();
      in.addAll(Collections.nCopies(out.size(), new Message(1, busy.span(INT8, 1000L))));
      in.add(new Message(0, small));
      sender.start(new Exchange(sender.all, out, List.of()));
      busy.start(new Exchange(busy.all, List.of(), in));
      caller.start(
          new Exchange(caller.all, List.of(new Message(2, caller.span(INT32, 7.0))), List.of()));
      // Each poll of the busy rank finds data, and none has time to wait.
      while (!caller.poll(0)) {
        assertThat(sender.poll(0)).as("the long transfer ended first").isFalse();
        busy.poll(0);
      }
      group.onEach(Rank::finish);
      assertThat(SpanElements.read(small)).containsExactly(7);
    }
  }

  @Test
  void abortEndsAPollOnAnotherThreadAndFailsThePeer() throws InterruptedException {
    try (Loopback group = new Loopback(2, sharing)) {
      group.onEach(CpuConnectionsTest::checkSum);
      Rank waiting = group.rank(0);
      startSum(waiting);
      var poll = CompletableFuture.runAsync(() -> waiting.poll(TimeUnit.HOURS.toNanos(1)));
      Thread.sleep(50);
      waiting.transport.abort();
      assertThatThrownBy(poll::join).hasRootCauseMessage("The connections were aborted.");
      assertThatThrownBy(() -> startSum(waiting)).hasMessage("The connections were aborted.");
      assertThatThrownBy(() -> checkSum(group.rank(1)))
          .isInstanceOf(TransportException.class)
          .hasMessageContaining("the connection to rank 0 failed");
    }
  }

  @Test
  void abortAtAnyMomentEndsAllRanks() {
    Random random = new Random(2);
    for (int i = 0; i < 30; i++) {
      try (Loopback group = new Loopback(3, sharing)) {
        Executor later =
            CompletableFuture.delayedExecutor(random.nextInt(10), TimeUnit.MILLISECONDS);
        later.execute(group.rank(random.nextInt(3)).transport::abort);
        group.onEach(
            rank -> {
              Span data = rank.span(FLOAT32, 100_000L);
              assertThatThrownBy(
                      () -> {
                        while (true) {
                          rank.run(new AllReduce(rank.all, data, ReduceOp.SUM));
                        }
                      })
                  .isInstanceOf(TransportException.class);
              // One that has not connected yet learns nothing, so the group aborts all.
              IntStream.range(0, 3).forEach(each -> group.rank(each).transport.abort());
            });
      }
    }
  }

  @Test
  void anInterruptBreaksNothingAndStaysSet() {
    try (Loopback group = new Loopback(3, sharing)) {
      group.onEach(
          rank -> {
            Thread.currentThread().interrupt();
            checkSum(rank);
            assertThat(Thread.interrupted()).isTrue();
          });
    }
  }

  @Test
  void dataOfAnotherOperationIsAnError() {
    try (Loopback group = new Loopback(2, sharing)) {
      assertThatThrownBy(
              () ->
                  group.onEach(
                      rank -> rank.run(new Broadcast(rank.all, rank.span(INT32, 5L + rank.id), 0))))
          .hasRootCauseMessage("it sent data for another operation");
    }
  }

  private static Span startSum(Rank rank) {
    Span one = rank.span(INT32, 1.0);
    rank.start(new AllReduce(rank.all, one, ReduceOp.SUM));
    return one;
  }

  private static void checkSum(Rank rank) {
    Span sum = startSum(rank);
    rank.finish();
    assertThat(SpanElements.read(sum)).containsExactly(rank.all.size());
  }

  /** Lets the other ranks join the sum that one has started. */
  private static void finishSum(Loopback group, Rank started, Span sum) {
    group.onEach(
        rank -> {
          if (rank == started) {
            rank.finish();
          } else {
            checkSum(rank);
          }
        });
    assertThat(SpanElements.read(sum)).containsExactly(started.all.size());
  }

  private static void pollUntilDropped(Rank rank, SocketChannel client) throws IOException {
    client.configureBlocking(false);
    try {
      while (client.read(ByteBuffer.allocate(64)) >= 0) {
        assertThat(rank.poll(MILLISECOND)).isFalse();
      }
    } catch (SocketException e) {
      assertThat(e).hasMessageContaining("reset");
    }
  }
}
