package io.sparkcollectives.internal.coordinator;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.internal.protocol.LinkProbeReport;
import io.sparkcollectives.internal.protocol.LinkProbeReport.FailedCall;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** What the coordinator makes of a stuck group's probe, on a clock that the test moves. */
class LinkProbeTest {
  private static final int RANKS_A_HOST = 8;

  private final SteppedCoordinator driver = new SteppedCoordinator();
  private ScriptedGroup group;

  private void confirmHalt() {
    group.forAll(rank -> group.confirmHalt(rank, null));
  }

  private void getStuckOn(int hosts) {
    group = driver.group(hosts * RANKS_A_HOST, Duration.ofSeconds(10));
    driver.pass(12, () -> group.forAll(rank -> group.call(rank, true)));
    confirmHalt();
  }

  private void reportFailedCalls(int host, int... peers) {
    List<FailedCall> failures =
        IntStream.of(peers).mapToObj(peer -> new FailedCall(peer, "no answer")).toList();
    group.confirmHalt(host * RANKS_A_HOST, new LinkProbeReport(new byte[0], true, failures));
  }

  @Test
  void oneRankOfEachHostListensAndThenCalls() {
    getStuckOn(2);
    LinkProbeReport first = new LinkProbeReport(new byte[] {1}, false, List.of());
    LinkProbeReport second = new LinkProbeReport(new byte[] {2}, false, List.of());
    assertThat(group.confirmHalt(1, null).linkProbe()).isNull();
    assertThat(group.confirmHalt(RANKS_A_HOST, second).linkProbe().endpoints()).isEmpty();
    assertThat(group.confirmHalt(0, first).linkProbe().endpoints())
        .containsExactly(first.endpoint(), second.endpoint());
  }

  @Test
  void aPairThatFailsBothWaysIsNamedOnce() {
    getStuckOn(3);
    reportFailedCalls(0, 2);
    reportFailedCalls(1);
    reportFailedCalls(2, 0);
    assertThat(driver.messages)
        .singleElement()
        .asString()
        .startsWith("All ranks arrived")
        .endsWith(
            "The link is broken between node0 and node2 (no answer). All other pairs of hosts"
                + " work.");
  }

  @Test
  void aHostThatNoneCanCallIsNamed() {
    getStuckOn(3);
    reportFailedCalls(0, 1);
    reportFailedCalls(1);
    reportFailedCalls(2, 1);
    assertThat(driver.messages)
        .singleElement()
        .asString()
        .contains("Host node1 has no link that works.");
  }

  @Test
  void linksThatAllWorkAreRuledOut() {
    getStuckOn(2);
    reportFailedCalls(0);
    reportFailedCalls(1);
    assertThat(driver.messages).singleElement().asString().contains("All 2 hosts reach each other");
  }

  @Test
  void aProbeThatNeverEndsIsGivenUp() {
    getStuckOn(2);
    assertThat(driver.messages).isEmpty();
    driver.pass(10, this::confirmHalt);
    assertThat(driver.messages)
        .singleElement()
        .asString()
        .endsWith("spark.collectives.stallTimeout.");
  }

  @Test
  void aLostExecutorEndsTheProbe() {
    getStuckOn(2);
    driver.coordinator.executorLost("node3", "it exited");
    assertThat(driver.messages)
        .singleElement()
        .asString()
        .contains("rank 3", "was lost: it exited");
  }

  @Test
  void oneHostHasNoLinksToTry() {
    getStuckOn(1);
    assertThat(driver.messages)
        .singleElement()
        .asString()
        .endsWith("spark.collectives.stallTimeout.");
  }
}
