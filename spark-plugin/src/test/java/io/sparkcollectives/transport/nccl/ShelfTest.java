package io.sparkcollectives.transport.nccl;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ShelfTest {
  private static final Duration LONG = Duration.ofHours(1);

  private final List<Long> aborted = new CopyOnWriteArrayList<>();
  private final Shelf shelf = new Shelf(Runnable::run, LONG, () -> {});

  private Leftover.Communicator rankOneOfFour(long handle) {
    return new Leftover.Communicator(new UUID(1, handle), 1, 4, handle, () -> aborted.add(handle));
  }

  @Test
  void theSameSeatOnTheSameGpuGetsItOnce() {
    assertThat(shelf.of(0, LONG).put(rankOneOfFour(7))).isTrue();

    assertThat(shelf.of(1, LONG).take(1, 4).name()).isEmpty();
    Leftover taken = shelf.of(0, LONG).take(1, 4);
    assertThat(taken.name()).contains(new UUID(1, 7));
    assertThat(shelf.of(0, LONG).take(1, 4).name()).isEmpty();
    assertThat(taken.adopt().handle()).isEqualTo(7);
    assertThat(taken.discard()).isDone();
    shelf.close();
    assertThat(aborted).isEmpty();
  }

  @ParameterizedTest
  @CsvSource({"2, 4", "1, 3"})
  void anotherSeatAbortsIt(int rank, int size) {
    shelf.of(0, LONG).put(rankOneOfFour(7));
    assertThat(shelf.of(0, LONG).take(rank, size).name()).isEmpty();
    assertThat(aborted).containsExactly(7L);
  }

  @Test
  void itIsAbortedWhenItsTimeIsUpAndTheNextRankWaitsForThat() {
    CompletableFuture<Runnable> abort = new CompletableFuture<>();
    Shelf.Place place = new Shelf(abort::complete, LONG, () -> {}).of(0, Duration.ofMillis(1));
    place.put(rankOneOfFour(7));
    Runnable begun = abort.orTimeout(30, TimeUnit.SECONDS).join();

    assertThat(place.put(rankOneOfFour(8))).isFalse();
    Leftover taken = place.take(1, 4);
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
    new Shelf(abort -> {}, soon, () -> stuck.complete(true)).of(0, soon).put(rankOneOfFour(7));
    assertThat(stuck).succeedsWithin(Duration.ofSeconds(30));
  }

  @Test
  void ranksOfOneProcessAreNoticed() {
    List<NcclCard> cards =
        Stream.of(1, 2, 1)
            .map(process -> new NcclCard(new UUID(0, process), Optional.empty(), new byte[0]))
            .map(card -> NcclCard.decode(card.encode()))
            .toList();
    assertThat(NcclCard.shareAProcess(cards)).isTrue();
    assertThat(NcclCard.shareAProcess(cards.subList(0, 2))).isFalse();
  }

  @Test
  void closingAbortsWhatIsLeftAndWhatIsRefusedStaysTheCallers() {
    assertThat(shelf.of(0, Duration.ZERO).put(rankOneOfFour(6))).isFalse();
    assertThat(shelf.of(0, LONG).put(rankOneOfFour(7))).isTrue();
    assertThat(shelf.of(0, LONG).put(rankOneOfFour(8))).isFalse();
    shelf.close();
    assertThat(shelf.of(1, LONG).put(rankOneOfFour(9))).isFalse();
    assertThat(aborted).containsExactly(7L);
  }

  @ParameterizedTest
  @CsvSource({
    "1 1 1, true",
    "1, true",
    "1 1 2, false",
    "1 0 1, false",
    "0 1 1, false",
    "0 0, false"
  })
  void aGroupAdoptsOnlyWhatAllItsRanksHave(String names, boolean adopts) {
    List<NcclCard> cards =
        Stream.of(names.split(" "))
            .map(
                name -> Optional.of(Long.valueOf(name)).filter(n -> n > 0).map(n -> new UUID(n, n)))
            .map(
                kept ->
                    NcclCard.decode(new NcclCard(new UUID(9, 9), kept, new byte[] {4, 2}).encode()))
            .toList();
    assertThat(NcclCard.allKeptTheSame(cards)).isEqualTo(adopts);
    assertThat(cards.get(0).uniqueId()).containsExactly(4, 2);
  }
}
