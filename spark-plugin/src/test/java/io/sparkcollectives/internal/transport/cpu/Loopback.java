package io.sparkcollectives.internal.transport.cpu;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.internal.common.RankGroup;
import io.sparkcollectives.internal.memory.Arena;
import io.sparkcollectives.internal.memory.HostDevice;
import io.sparkcollectives.internal.memory.NativeBuffer;
import io.sparkcollectives.internal.memory.NoCalls;
import io.sparkcollectives.internal.memory.SharedRegion;
import io.sparkcollectives.internal.transport.Operation;
import io.sparkcollectives.internal.transport.Span;
import io.sparkcollectives.testing.FaultInjection;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorCompletionService;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.apache.commons.lang3.reflect.FieldUtils;

/** A group of transports on this host's loopback address, with one thread a rank. */
final class Loopback implements AutoCloseable {
  static final Duration DEADLINE = Duration.ofSeconds(60);

  private final List<Rank> ranks = new ArrayList<>();
  private final ExecutorService threads = Executors.newCachedThreadPool();

  /** Which ranks share memory. With some, both kinds of link serve one operation. */
  enum Sharing {
    NONE,
    ALL_BUT_RANK_1,
    ALL
  }

  Loopback(int size, Sharing sharing) {
    for (int rank = 0; rank < size; rank++) {
      ranks.add(
          new Rank(rank, size, sharing == Sharing.ALL || (sharing != Sharing.NONE && rank != 1)));
    }
    List<byte[]> bootstrapInfos =
        ranks.stream().map(rank -> rank.transport.bootstrapInfo()).toList();
    ranks.forEach(rank -> rank.run(new Operation.Connect(bootstrapInfos)));
  }

  Rank rank(int rank) {
    return ranks.get(rank);
  }

  /** Runs {@code body} on all ranks at once, and throws the first failure. */
  void onEach(Consumer<Rank> body) {
    var ended = new ExecutorCompletionService<Void>(threads);
    ranks.forEach(rank -> ended.submit(() -> body.accept(rank), null));
    try {
      for (int i = 0; i < ranks.size(); i++) {
        ended.take().get();
      }
    } catch (ExecutionException | InterruptedException e) {
      throw new AssertionError(e.getCause());
    }
  }

  @Override
  public void close() {
    ranks.forEach(rank -> rank.transport.abort());
    threads.shutdown();
    try {
      assertThat(threads.awaitTermination(DEADLINE.toSeconds(), TimeUnit.SECONDS)).isTrue();
    } catch (InterruptedException e) {
      throw new AssertionError(e);
    }
    ranks.forEach(rank -> rank.arena.close());
  }

  static final class Rank {
    final int id;
    final RankGroup all;
    final CpuTransport transport;
    final SharedRegion region = new SharedRegion();
    final Arena arena = new Arena(new HostDevice(region), new NoCalls());
    private final List<NativeBuffer> allocations = new ArrayList<>();
    private long started;

    private Rank(int id, int size, boolean sharesMemory) {
      this.id = id;
      this.all = RankGroup.wholeGroup(id, size);
      this.transport =
          new CpuTransport(InetAddress.getLoopbackAddress(), id, size, sharesMemory, region);
    }

    InetSocketAddress address() throws IOException {
      return BootstrapInfos.addressIn(transport.bootstrapInfo());
    }

    void start(Operation... transfer) {
      transport.start(List.of(transfer));
      started++;
    }

    boolean poll(long maxWaitNanos) {
      return transport.poll(maxWaitNanos).finished() == started;
    }

    void finish() {
      Instant deadline = Instant.now().plus(DEADLINE);
      while (!poll(TimeUnit.MILLISECONDS.toNanos(100))) {
        assertThat(Instant.now()).as("the deadline of rank " + id).isBefore(deadline);
      }
    }

    void run(Operation... transfer) {
      start(transfer);
      finish();
    }

    /** Lets this rank offer shared memory on only so many more links. */
    void leaveOffers(int offers) {
      try {
        FieldUtils.writeField(
            FaultInjection.reach(transport, "mesh"),
            "offers",
            ConnectionMesh.MAX_OFFERS - offers,
            true);
      } catch (IllegalAccessException e) {
        throw new AssertionError(e);
      }
    }

    /** Returns zeros, where {@code Communicator.allocate} would put them. */
    Span span(ElementType type, long count) {
      return keep(arena.allocateZeroed(type, count));
    }

    /** Returns memory that no other rank can map, as a staged array's is. */
    Span privateSpan(ElementType type, long count) {
      return keep(arena.allocate(type, count));
    }

    private Span keep(NativeBuffer buffer) {
      allocations.add(buffer);
      return Span.of(buffer);
    }

    Span span(ElementType type, double... values) {
      Span span = span(type, (long) values.length);
      SpanElements.write(span, values);
      return span;
    }

    void freeSpans() {
      allocations.forEach(NativeBuffer::close);
      allocations.clear();
    }
  }
}
