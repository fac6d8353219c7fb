package io.sparkcollectives.internal.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class SimulationTest {
  @Test
  void keepsItsPromisesInThreeHundredSchedules() {
    check(701, 300);
  }

  @Test
  @Tag("soak")
  void keepsItsPromisesInTenThousandSchedules() {
    check(1, 10_000);
  }

  private static void check(long firstSeed, int schedules) {
    Map<String, Integer> tally = new TreeMap<>();
    List<String> broken = new ArrayList<>();
    for (long seed = firstSeed; seed < firstSeed + schedules; seed++) {
      Simulation simulation = new Simulation(seed, Simulation.Without.NOTHING);
      simulation.run().ifPresent(broken::add);
      tally.merge(simulation.hasCommitted() ? "committed" : "failed", 1, Integer::sum);
      tally.merge("recoveries", simulation.recoveries, Integer::sum);
      simulation.counts.forEach((what, count) -> tally.merge(what, count, Integer::sum));
      tally.merge("largest", simulation.spec.size(), Math::max);
      simulation.faults.stream()
          .filter(fault -> fault.struck)
          .forEach(
              fault -> {
                tally.merge(fault.kind.name(), 1, Integer::sum);
                tally.merge("moment " + fault.moment, 1, Integer::sum);
              });
    }
    System.out.println(schedules + " schedules: " + tally);
    assertThat(broken).isEmpty();
    assertThat(tally).containsEntry("largest", 1024).containsKeys("moment VOTE", "moment RECOVERY");
    assertThat(tally)
        .containsKeys("vote ABORTED", "vote PAIRED_WITH_A_CALL", "vote passed by the coordinator");
    assertThat(tally).containsKeys("failure held back", "links probed");
    assertThat(ScheduledFault.FaultKind.values()).allMatch(kind -> tally.containsKey(kind.name()));
    assertThat(tally.get("recoveries")).isGreaterThan(schedules / 10);
  }

  @Test
  void findsAWrongResultWithoutTheCommitVote() {
    assertThat(firstBrokenPromise(Simulation.Without.COMMIT_VOTE, "a wrong result was committed"))
        .isPresent();
  }

  @Test
  void findsFailuresWithoutTheEpochCheck() {
    assertThat(firstBrokenPromise(Simulation.Without.EPOCH_CHECK, "")).isPresent();
  }

  @Test
  void findsFailuresIfAVoteThatOnlySomeRanksSawEndIsNotRelayed() {
    assertThat(firstBrokenPromise(Simulation.Without.RELAY_OF_A_YES, "")).isPresent();
  }

  @ParameterizedTest
  @EnumSource(names = {"CHECK_OF_AN_ABORTED_VOTE", "CHECK_OF_A_PAIRED_VOTE"})
  void findsAStepThatReturnsWronglyIfGarbageCountsAsAVote(Simulation.Without safeguard) {
    assertThat(firstBrokenPromise(safeguard, "a step returned")).isPresent();
  }

  private static Optional<String> firstBrokenPromise(Simulation.Without safeguard, String start) {
    return LongStream.range(1, 500)
        .filter(seed -> seed % 10 != 0)
        .mapToObj(seed -> new Simulation(seed, safeguard).run())
        .flatMap(Optional::stream)
        .filter(promise -> promise.startsWith(start))
        .findFirst();
  }
}
