package io.sparkcollectives.internal.transport.nccl;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CommunicatorCacheTest {
  private static final Duration LONG = Duration.ofHours(1);

  private final List<Long> aborted = new CopyOnWriteArrayList<>();
  private final List<String> told = new CopyOnWriteArrayList<>();
  private final CachePeers peers =
      new CachePeers() {
        @Override
        public void onKept(UUID communicator) {
          told.add("kept " + communicator.getLeastSignificantBits());
        }

        @Override
        public void onAborting(UUID communicator) {
          told.add("aborting " + communicator.getLeastSignificantBits() + " after " + aborted);
        }
      };
  private final CommunicatorCache cache =
      new CommunicatorCache(Runnable::run, LONG, () -> {}, peers);

  private CachedCommunicator.IdleHandle rankOneOfFour(long handle) {
    return new CachedCommunicator.IdleHandle(
        new UUID(1, handle), 1, 4, null, () -> aborted.add(handle));
  }

  @Test
  void theSameRankOnTheSameGpuGetsItOnce() {
    assertThat(cache.of(0, LONG).put(rankOneOfFour(7))).isTrue();

    assertThat(cache.of(1, LONG).take(1, 4).name()).isEmpty();
    CachedCommunicator taken = cache.of(0, LONG).take(1, 4);
    assertThat(taken.name()).contains(new UUID(1, 7));
    assertThat(cache.of(0, LONG).take(1, 4).name()).isEmpty();
    assertThat(taken.adopt().name()).isEqualTo(new UUID(1, 7));
    assertThat(taken.discard()).isDone();
    cache.close();
    assertThat(aborted).isEmpty();
  }

  @ParameterizedTest
  @CsvSource({"2, 4", "1, 3"})
  void anotherRankAbortsIt(int rank, int size) {
    cache.of(0, LONG).put(rankOneOfFour(7));
    assertThat(cache.of(0, LONG).take(rank, size).name()).isEmpty();
    assertThat(aborted).containsExactly(7L);
    assertThat(told).containsExactly("kept 7", "aborting 7 after []");
  }

  @Test
  void onlyTheNamedOneIsEvicted() {
    cache.of(0, LONG).put(rankOneOfFour(7));
    cache.of(1, LONG).put(rankOneOfFour(8));
    cache.evict(new UUID(1, 8));
    assertThat(aborted).containsExactly(8L);
    assertThat(cache.of(1, LONG).take(1, 4).name()).isEmpty();
  }

  @Test
  void itIsAbortedWhenItsTimeIsUpAndTheNextRankWaitsForThat() {
    CompletableFuture<Runnable> abort = new CompletableFuture<>();
    CommunicatorCache.GpuSlot place =
        new CommunicatorCache(abort::complete, LONG, () -> {}, peers).of(0, Duration.ofMillis(1));
    place.put(rankOneOfFour(7));
    Runnable begun = abort.orTimeout(30, TimeUnit.SECONDS).join();

    assertThat(place.put(rankOneOfFour(8))).isFalse();
    CachedCommunicator taken = place.take(1, 4);
    assertThat(taken.name()).isEmpty();
    assertThat(taken.isGone()).isFalse();
    begun.run();
    assertThat(taken.isGone()).isTrue();
    assertThat(aborted).containsExactly(7L);
  }

  @Test
  void anAbortThatDoesNotReturnIsReported() {
    CompletableFuture<Boolean> stuck = new CompletableFuture<>();
    Duration soon = Duration.ofMillis(1);
    new CommunicatorCache(abort -> {}, soon, () -> stuck.complete(true), peers)
        .of(0, soon)
        .put(rankOneOfFour(7));
    assertThat(stuck).succeedsWithin(Duration.ofSeconds(30));
  }

  @Test
  void closingAbortsWhatIsLeftAndWhatIsRefusedStaysTheCallers() {
    assertThat(cache.of(0, Duration.ZERO).put(rankOneOfFour(6))).isFalse();
    assertThat(cache.of(0, LONG).put(rankOneOfFour(7))).isTrue();
    assertThat(cache.of(0, LONG).put(rankOneOfFour(8))).isFalse();
    cache.close();
    assertThat(cache.of(1, LONG).put(rankOneOfFour(9))).isFalse();
    assertThat(aborted).containsExactly(7L);
  }
}
