package io.sparkcollectives.internal.doctor;

import static io.sparkcollectives.internal.doctor.ExecutorChecksTest.assertOnly;
import static io.sparkcollectives.internal.doctor.Finding.Severity.WARNING;
import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.internal.doctor.LinkSchedule.Pair;
import io.sparkcollectives.internal.doctor.MeasuredLink.End;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Which links the benchmark measures, and how they are judged. */
class LinkCheckTest {
  private static List<String> machines(int ends, int endsEach) {
    return IntStream.range(0, ends).mapToObj(end -> "node" + end % (ends / endsEach)).toList();
  }

  /** Returns the planned links, at 100 GB/s within a machine and 10 between, or a tenth of that. */
  static List<MeasuredLink> links(int ends, int endsEach, Predicate<Pair> slow) {
    List<String> machines = machines(ends, endsEach);
    List<MeasuredLink> links = new ArrayList<>();
    for (Pair pair : LinkSchedule.rounds(machines).stream().flatMap(List::stream).toList()) {
      End from = new End("" + pair.from(), "" + pair.from(), machines.get(pair.from()));
      End to = new End("" + pair.to(), "" + pair.to(), machines.get(pair.to()));
      double speed = from.machine().equals(to.machine()) ? 1e11 : 1e10;
      links.add(new MeasuredLink(from, to, slow.test(pair) ? speed / 10 : speed));
    }
    return links;
  }

  static Predicate<Pair> touches(int end) {
    return pair -> pair.from() == end || pair.to() == end;
  }

  @Test
  void eachGpuIsAnEndButOnlyOneCpuRankAnExecutor() {
    List<String> executors = List.of("7", "8", "7");
    assertThat(LinkBenchmark.nameEnds(executors, List.of(3, 0, 1)))
        .isEqualTo(Map.of(0, "7:3", 1, "8", 2, "7:1"));
    assertThat(LinkBenchmark.nameEnds(executors, List.of(0, 0, 0)))
        .as("ranks that share a GPU")
        .isEqualTo(Map.of(0, "7", 1, "8"));
    assertThat(LinkBenchmark.nameEnds(executors, List.of(-1, -1, -1)))
        .isEqualTo(Map.of(0, "7", 1, "8"));
  }

  @Test
  void aSmallGroupHasAllPairsAndALargeOneFourLinksAnEnd() {
    for (int ends = 2; ends <= 40; ends++) {
      List<MeasuredLink> links = links(ends, 1, pair -> false);
      long each = ends <= 16 ? ends - 1 : 4;
      assertThat(links.stream().map(link -> Set.of(link.from(), link.to())))
          .doesNotHaveDuplicates();
      assertThat(
              links.stream().flatMap(MeasuredLink::ends).collect(Collectors.groupingBy(end -> end)))
          .hasSize(ends)
          .allSatisfy((end, own) -> assertThat(own).hasSize((int) each));
    }
  }

  @Test
  void noMachineIsInTwoPairsOfARoundAndRoundsStayFew() {
    List<String> machines = machines(1024, 8);
    List<List<Pair>> rounds = LinkSchedule.rounds(machines);
    assertThat(rounds).hasSizeLessThan(50);
    for (List<Pair> round : rounds) {
      assertThat(
              round.stream()
                  .flatMap(pair -> Stream.of(pair.from(), pair.to()).map(machines::get).distinct()))
          .doesNotHaveDuplicates();
    }
  }

  @Test
  void linksAreComparedOnlyWithTheirLike() {
    assertThat(LinkCheck.of(links(8, 4, pair -> false))).isEmpty();
    assertThat(LinkCheck.of(links(96, 8, pair -> false))).isEmpty();
  }

  @Test
  void aSlowLinkNamesBothEnds() {
    assertOnly(
        LinkCheck.of(links(4, 1, new Pair(1, 3)::equals)),
        WARNING,
        "1 3",
        "between hosts reach 10.00 GB/s",
        "ethtool");
  }

  @Test
  void anEndWhoseLinksAreAllSlowIsNamedAlone() {
    for (int ends : new int[] {3, 4, 16, 100}) {
      assertOnly(LinkCheck.of(links(ends, 1, touches(2))), WARNING, "2", "1.00 GB/s", "ethtool");
    }
  }
}
