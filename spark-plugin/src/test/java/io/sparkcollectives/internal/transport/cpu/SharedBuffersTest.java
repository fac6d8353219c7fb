package io.sparkcollectives.internal.transport.cpu;

import static io.sparkcollectives.api.ElementType.FLOAT32;
import static io.sparkcollectives.api.ElementType.INT32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.LocalGroup;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.internal.memory.HostMemory;
import io.sparkcollectives.internal.memory.SharedMemoryFile;
import io.sparkcollectives.internal.memory.SharedRegion;
import io.sparkcollectives.internal.transport.Operation.AllReduce;
import io.sparkcollectives.internal.transport.Operation.Broadcast;
import io.sparkcollectives.internal.transport.Operation.Exchange;
import io.sparkcollectives.internal.transport.Operation.Message;
import io.sparkcollectives.internal.transport.Span;
import io.sparkcollectives.internal.transport.cpu.Loopback.Rank;
import io.sparkcollectives.internal.transport.cpu.Loopback.Sharing;
import io.sparkcollectives.testing.FaultInjection;
import io.sparkcollectives.testing.RankJobs;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** When ranks read each other's buffers in place, and what only then can go wrong. */
@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class SharedBuffersTest {
  /** It divides among up to six ranks, and half of it is more than a ring holds. */
  private static final int COUNT = 360_000;

  private static final long BYTES = 4L * COUNT;

  @BeforeAll
  static void checkRoom() {
    File directory = new File("/dev/shm");
    assertThat(directory.getUsableSpace() - directory.getTotalSpace() / 2)
        .as("free bytes in the first half of /dev/shm; in Docker, pass --shm-size=256m")
        .isGreaterThan(64L << 20);
  }

  private static double[] multiples(int factor) {
    return IntStream.range(0, COUNT).mapToDouble(i -> i % 1009 * factor).toArray();
  }

  private static void checkSum(Rank rank, Span data) {
    int size = rank.all.size();
    SpanElements.write(data, multiples(rank.id + 1));
    rank.run(new AllReduce(rank.all, data, ReduceOp.SUM));
    assertThat(Arrays.mismatch(SpanElements.read(data), multiples(size * (size + 1) / 2)))
        .isEqualTo(-1);
  }

  /** Returns what each rank reads in place in its second sum. The first maps the regions. */
  private static long[] bytesReadInPlace(Loopback group, int size, Function<Rank, Span> buffer) {
    long[] bytes = new long[size];
    group.onEach(
        rank -> {
          Span data = buffer.apply(rank);
          checkSum(rank, data);
          long before = rank.transport.bytesReadInPlace();
          checkSum(rank, data);
          bytes[rank.id] = rank.transport.bytesReadInPlace() - before;
        });
    return bytes;
  }

  private static Span shared(Rank rank) {
    return rank.span(FLOAT32, (long) COUNT);
  }

  private static Span[] mappedByBoth(Loopback pair) {
    Span[] spans = {shared(pair.rank(0)), shared(pair.rank(1))};
    assertThat(bytesReadInPlace(pair, 2, rank -> spans[rank.id])).containsOnly(BYTES);
    return spans;
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3, 4, 5, 6})
  void allDataOfASumIsReadInPlace(int size) throws IOException {
    long mappings = SharedMemoryTest.mappings();
    try (Loopback group = new Loopback(size, Sharing.ALL)) {
      assertThat(bytesReadInPlace(group, size, SharedBuffersTest::shared))
          .containsOnly(2 * BYTES / size * (size - 1));
    }
    assertThat(SharedMemoryTest.mappings()).isLessThanOrEqualTo(mappings);
  }

  @Test
  void eachRankMayPassAnotherKindOfBuffer() {
    try (Loopback group = new Loopback(3, Sharing.ALL)) {
      Function<Rank, Span> buffer =
          rank ->
              switch (rank.id) {
                case 0 -> shared(rank);
                case 1 -> rank.span(FLOAT32, COUNT + 9L).slice(3, COUNT);
                default -> rank.privateSpan(FLOAT32, COUNT);
              };
      long fromEach = 2 * BYTES / 3;
      assertThat(bytesReadInPlace(group, 3, buffer))
          .containsExactly(fromEach, fromEach, 2 * fromEach);
    }
  }

  @Test
  void aRankThatSharesNothingLeavesTheOthersToReadInPlace() {
    try (Loopback group = new Loopback(3, Sharing.ALL_BUT_RANK_1)) {
      assertThat(bytesReadInPlace(group, 3, SharedBuffersTest::shared))
          .containsExactly(4 * BYTES / 3, 0, 0);
    }
  }

  @Test
  void aRegionThatCannotBeMappedIsCopiedFrom() {
    try (Loopback pair = new Loopback(2, Sharing.ALL)) {
      Span[] spans = {shared(pair.rank(0)), shared(pair.rank(1))};
      ((SharedMemoryFile) FaultInjection.reach(pair.rank(0).region, "file")).revokeHandle();
      assertThat(bytesReadInPlace(pair, 2, rank -> spans[rank.id])).containsExactly(BYTES, 0);
    }
  }

  @Test
  void linksThatFindNoRoomTakePartOverTcp() {
    try (Loopback group = new Loopback(4, Sharing.ALL)) {
      // Rank 0 calls all others, and may offer memory only to the first.
      group.rank(0).leaveOffers(1);
      long fromEach = 2 * BYTES / 4;
      assertThat(bytesReadInPlace(group, 4, SharedBuffersTest::shared))
          .containsExactly(fromEach, 3 * fromEach, 2 * fromEach, 2 * fromEach);
    }
  }

  @Test
  void roundingDependsOnNeitherThePathNorTheTiming() {
    Set<ByteBuffer> results = ConcurrentHashMap.newKeySet();
    try (Loopback group = new Loopback(4, Sharing.ALL)) {
      group.onEach(
          rank -> {
            double[] values = new Random(rank.id).doubles(COUNT).toArray();
            for (int late = 0; late < 4; late++) {
              Span data = rank.span(FLOAT32, values);
              LockSupport.parkNanos(rank.id == late ? 5_000_000 : 0);
              rank.run(new AllReduce(rank.all, data, ReduceOp.SUM));
              results.add(SpanElements.bytes(data));
            }
          });
      assertThat(results).hasSize(1);
    }
  }

  @Test
  void aRankThatSleepsIsWokenOnceItsDataHasBeenRead() {
    try (Loopback group = new Loopback(3, Sharing.ALL)) {
      group.onEach(
          rank -> {
            Random random = new Random(rank.id);
            Span data = shared(rank);
            for (int i = 0; i < 200; i++) {
              LockSupport.parkNanos(random.nextInt(3_000_000));
              rank.start(new AllReduce(rank.all, data, ReduceOp.SUM));
              // A lost wake-up would outlast the test.
              assertThat(rank.poll(TimeUnit.HOURS.toNanos(1))).isTrue();
            }
          });
    }
  }

  @Test
  void aMessageThatFitsTheRingDoesNotWaitForItsReceiver() {
    try (Loopback pair = new Loopback(2, Sharing.ALL)) {
      Span[] spans = mappedByBoth(pair);
      Rank root = pair.rank(0);
      root.run(new Broadcast(root.all, spans[0].slice(0, COUNT / 4), 0));
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anotherCountOrTypeIsAnErrorBeforeAnythingIsRead(boolean otherType) {
    try (Loopback pair = new Loopback(2, Sharing.ALL)) {
      Span[] spans = mappedByBoth(pair);
      Span odd =
          otherType ? new Span(spans[0].address(), INT32, COUNT) : spans[0].slice(0, COUNT / 2);
      Rank reader = pair.rank(1);
      long before = reader.transport.bytesReadInPlace();
      pair.rank(0).start(new AllReduce(pair.rank(0).all, odd, ReduceOp.SUM));
      pair.rank(0).poll(0);
      assertThatThrownBy(() -> reader.run(new AllReduce(reader.all, spans[1], ReduceOp.SUM)))
          .hasRootCauseMessage("it sent data for another operation");
      assertThat(reader.transport.bytesReadInPlace()).isEqualTo(before);
    }
  }

  private static Exchange message(Rank rank, Span data) {
    List<Message> only = List.of(new Message(1 - rank.id, data));
    return rank.id == 0
        ? new Exchange(rank.all, only, List.of())
        : new Exchange(rank.all, List.of(), only);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aSlowReaderFailsIfThePeerHasAbortedAndReusedOrFreedItsBuffer(boolean freed) {
    try (Loopback pair = new Loopback(2, Sharing.ALL)) {
      Span[] spans = mappedByBoth(pair);
      pair.onEach(rank -> rank.run(message(rank, spans[rank.id])));
      Rank sender = pair.rank(0);
      Rank reader = pair.rank(1);
      for (Rank rank : List.of(sender, reader)) {
        rank.start(message(rank, spans[rank.id]));
        assertThat(rank.poll(0)).isFalse();
      }
      sender.transport.abort();
      HostMemory.zero(spans[0].address(), BYTES);
      if (freed) {
        sender.arena.close();
      }
      assertThatThrownBy(reader::finish)
          .isInstanceOf(TransportException.class)
          .hasMessage("the connection to rank 0 failed: it aborted while its data was being read");
    }
  }

  @Test
  void aLatePeerWritesNothingToARankThatHasAborted() {
    try (Loopback pair = new Loopback(2, Sharing.ALL)) {
      Span[] spans = mappedByBoth(pair);
      Rank first = pair.rank(0);
      first.start(new AllReduce(first.all, spans[0], ReduceOp.SUM));
      first.poll(0);
      first.transport.abort();
      SpanElements.write(spans[0], multiples(7));

      assertThatThrownBy(() -> checkSum(pair.rank(1), spans[1]))
          .isInstanceOf(TransportException.class);
      assertThat(Arrays.mismatch(SpanElements.read(spans[0]), multiples(7))).isEqualTo(-1);
    }
  }

  @Test
  void aSenderFailsIfItsReaderIsGone() {
    try (Loopback pair = new Loopback(2, Sharing.ALL)) {
      Span[] spans = mappedByBoth(pair);
      pair.onEach(rank -> rank.run(message(rank, spans[rank.id])));
      Rank sender = pair.rank(0);
      sender.start(message(sender, spans[0]));
      assertThat(sender.poll(0)).isFalse();
      pair.rank(1).transport.abort();
      assertThatThrownBy(sender::finish)
          .isInstanceOf(TransportException.class)
          .hasMessageContaining("the connection to rank 1 failed");
    }
  }

  @Test
  void aReferencePastTheRegionIsRefused() throws IOException {
    try (Loopback pair = new Loopback(2, Sharing.ALL)) {
      ByteBuffer link = ByteBuffer.allocateDirect(RegionMapper.BYTES);
      try (RegionMapper owner = new RegionMapper(link, 0, pair.rank(0).region, true);
          RegionMapper reader = new RegionMapper(link, 0, pair.rank(1).region, false)) {
        assertThatThrownBy(() -> reader.resolve(0, BYTES)).isInstanceOf(IOException.class);
        owner.share(shared(pair.rank(0)).address(), BYTES);
        reader.mapIfOffered();
        assertThat(reader.resolve(0, BYTES)).isNotZero();
        for (long offset : new long[] {-2, SharedRegion.CAPACITY - BYTES + 1, Long.MAX_VALUE}) {
          assertThatThrownBy(() -> reader.resolve(offset, BYTES))
              .hasMessage("it referred to memory that it has not shared");
        }
      }
    }
  }

  /** Sums twice, and returns whether this epoch's transport has read in place. */
  private static boolean sumReadsInPlace(Communicator comm, Buffer data) {
    float[] values = new float[COUNT];
    Arrays.fill(values, comm.rank() + 1);
    data.copyFrom(values);
    comm.allReduce(data, ReduceOp.SUM);
    comm.allReduce(data, ReduceOp.SUM);
    Arrays.fill(values, comm.size() * (comm.size() + 1) / 2 * comm.size());
    assertThat(Arrays.mismatch(data.toFloatArray(), values)).isEqualTo(-1);
    return ((CpuTransport) FaultInjection.transportOf(comm)).bytesReadInPlace() > 0;
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void theSettingDecidesForAllocatedBuffers(boolean on) {
    assertThat(
            LocalGroup.run(
                2,
                Map.of("spark.collectives.sharedMemory", "" + on),
                comm -> {
                  Buffer data = comm.allocate(FLOAT32, COUNT);
                  var region =
                      (SharedRegion)
                          FaultInjection.reach(comm, "rank", "arena", "device", "region");
                  assertThat(region.offsetOf(data.address(), BYTES) >= 0).isEqualTo(on);
                  return sumReadsInPlace(comm, data);
                }))
        .containsExactly(on, on);
  }

  @Test
  void executorsReadEachOthersBuffers() {
    assertThat(RankJobs.run(4, comm -> sumReadsInPlace(comm, comm.allocate(FLOAT32, COUNT))))
        .containsExactly(true, true, true, true);
  }

  @Test
  void aStepThatFailsMidwayRunsAgainInTheSameBuffers() throws IOException {
    long mappings = SharedMemoryTest.mappings();
    List<String> results =
        LocalGroup.run(
            4,
            Map.of("spark.collectives.stallTimeout", "8s"),
            comm -> {
              Buffer data = comm.allocate(FLOAT32, COUNT);
              FaultInjection.awaitAllFormed(comm);
              boolean inPlace =
                  comm.withRecovery(
                      () -> {
                        boolean read = sumReadsInPlace(comm, comm.allocate(FLOAT32, COUNT));
                        if (comm.recoveries() < 2 && comm.rank() == comm.recoveries()) {
                          FaultInjection.failNextCall(comm);
                        }
                        return sumReadsInPlace(comm, data) && read;
                      });
              return inPlace + " after " + comm.recoveries();
            });
    assertThat(results).hasSize(4).containsOnly("true after 2");
    assertThat(SharedMemoryTest.mappings()).isLessThanOrEqualTo(mappings);
  }
}
