package io.sparkcollectives.internal.coordinator;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.internal.protocol.CallStats;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Which ranks are pointed out, on a clock that the test moves. */
class GroupSnapshotTest {
  private final SteppedCoordinator driver = new SteppedCoordinator();
  private final Coordinator coordinator = driver.coordinator;

  private Map<Integer, Long> millis(ToLongFunction<RankSummary> nanos) {
    return coordinator.liveGroups().get(0).ranks().stream()
        .filter(rank -> nanos.applyAsLong(rank) > 0)
        .collect(
            Collectors.toMap(
                RankSummary::rank, rank -> TimeUnit.NANOSECONDS.toMillis(nanos.applyAsLong(rank))));
  }

  private Map<Integer, Long> lagsAfter(int seconds, long... waitedMillis) {
    ScriptedGroup group = new ScriptedGroup(coordinator, 0, waitedMillis.length);
    driver.pass(seconds, group.waitedMillis(rank -> waitedMillis[rank])::computeAll);
    return millis(RankSummary::lagNanos);
  }

  @Test
  void theRanksThatWaitFarLessThanTheRestAreStragglers() {
    assertThat(lagsAfter(20, 9000, 100, 8800, 3000, 9100)).isEqualTo(Map.of(1, 8700L, 3, 5800L));
  }

  @Test
  void oneRankOfTwoCanBeAStraggler() {
    assertThat(lagsAfter(5, 4000, 0)).isEqualTo(Map.of(1, 4000L));
  }

  @Test
  void ranksThatAllWaitForTheNetworkAreEven() {
    assertThat(lagsAfter(20, 18_000, 17_200, 18_300, 17_900)).isEmpty();
  }

  @Test
  void oneIdleRankDoesNotMakeStragglersOfTheRest() {
    assertThat(lagsAfter(20, 200, 19_000, 300, 250)).isEmpty();
  }

  @Test
  void aLagUnderASecondIsNoise() {
    assertThat(lagsAfter(1, 900, 0, 900)).isEmpty();
  }

  @Test
  void aLagThatIsSmallBesideTheGroupsLifeIsNoise() {
    assertThat(lagsAfter(100, 9000, 0, 9000)).isEmpty();
  }

  @Test
  void onlyTheEndOfAChainOfWaitsIsAwaited() {
    ScriptedGroup group = new ScriptedGroup(coordinator, 0, 4);
    driver.pass(
        3,
        () -> {
          group.receive(0, 1);
          group.receive(1, 2);
          group.compute(2);
          group.compute(3);
        });
    assertThat(millis(RankSummary::awaitedNanos)).isEqualTo(Map.of(2, 3000L));

    group.computeAll();
    assertThat(millis(RankSummary::awaitedNanos)).isEmpty();
  }

  @Test
  void aRankBehindItsOwnKernelIsAwaitedOnceAnotherHasArrived() {
    ScriptedGroup group = new ScriptedGroup(coordinator, 0, 3);
    driver.pass(2, () -> group.forAll(rank -> group.call(rank, false)));
    assertThat(millis(RankSummary::awaitedNanos)).isEmpty();

    driver.pass(1, () -> group.forAll(rank -> group.call(rank, rank != 1)));
    assertThat(millis(RankSummary::awaitedNanos)).containsOnlyKeys(1);
    assertThat(coordinator.liveGroups().get(0).ranks().get(1).doing())
        .endsWith("behind earlier work on its stream");
  }

  @Test
  void aRankThatFreezesInACallIsSilent() {
    ScriptedGroup group = new ScriptedGroup(coordinator, 0, 2);
    group.call(1, true);
    driver.pass(4, () -> group.call(0, true));
    assertThat(millis(RankSummary::silentNanos)).isEqualTo(Map.of(1, 4000L));
  }

  @Test
  void aGroupIsArchivedOnceWithItsLatestRecoveries() {
    List<GroupSummary> ended = new ArrayList<>();
    coordinator.archiveTo(ended::add);
    ScriptedGroup group = new ScriptedGroup(coordinator, 0, 3).waitedMillis(rank -> 1);
    IntStream.range(0, 12).forEach(number -> group.recover("fault " + number));
    group.commit();
    group.commit();

    assertThat(coordinator.liveGroups()).isEmpty();
    assertThat(ended).hasSize(1);
    assertThat(ended.get(0).recoveries())
        .hasSize(10)
        .last()
        .extracting(FailureEvent::message)
        .asString()
        .endsWith("fault 11");
    assertThat(coordinator.stats()).isEqualTo(new CallStats(6, 3072, 3_000_000, 12));
  }
}
