package io.sparkcollectives.internal.doctor;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.internal.coordinator.LinkProbeResult;
import io.sparkcollectives.internal.executor.ProbeResult.FailedStep;
import io.sparkcollectives.internal.executor.ProbeResult.SetupStep;
import io.sparkcollectives.internal.executor.ProbeResult.Versions;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The report's text. */
class DiagnosisTest {
  private static Diagnosis diagnose(ClusterFacts cluster, List<MeasuredLink> links) {
    List<Finding> findings = new ArrayList<>(ExecutorChecks.of(cluster));
    findings.addAll(LinkCheck.of(links));
    AllReduceCheck allReduce = new AllReduceCheck(cluster.executors().size(), 1, List.of());
    return new Diagnosis(cluster, allReduce, links, null, findings);
  }

  private static void assertFitsAScreen(String report, int lines) {
    assertThat(report.lines()).hasSizeLessThan(lines).allMatch(line -> line.length() <= 100);
  }

  @Test
  void aHundredExecutorsFitAScreenAndTheOddOneStandsOut() {
    ClusterFacts cluster =
        FactsBuilder.cluster(
            100,
            FactsBuilder.GPU_SETTINGS,
            (number, facts) -> {
              facts.freeShared -= number << 20;
              facts.versions =
                  new Versions(
                      number == 17 ? "13.1" : "13.0", "2.28.3", "/usr/lib/libnccl.so.2", "26.08.1");
            });
    Diagnosis diagnosis = diagnose(cluster, LinkCheckTest.links(100, 1, LinkCheckTest.touches(42)));
    String report = diagnosis.print(false);
    assertFitsAScreen(report, 35);
    assertThat(report)
        .contains(
            "GPU        1 x NVIDIA H100, at least 79.0 GiB free\n",
            "CUDA       13.0: executors 0-16, 18-99\n           13.1: executor 17 on node17\n",
            "/dev/shm   1.0 GiB, at least 925.0 MiB free\n",
            "a sample of 200 of 4950",
            "WARNING    executor 42 on node42: Links between hosts",
            "The cluster is fit: 0 errors, 2 warnings.");
    assertThat(diagnosis.print(true))
        .contains("99 on node99, at 192.0.2.1, GPU-99", " to 99 at 10.00 GB/s");
  }

  @Test
  void aHundredDifferentFaultsAreCutShort() {
    ClusterFacts cluster =
        FactsBuilder.cluster(
            100,
            FactsBuilder.GPU_SETTINGS,
            (number, facts) -> {
              facts.variables.put("NCCL_DEBUG_FILE", "log" + number);
              facts.failedSteps.add(new FailedStep(SetupStep.TAKE_GPU, "fault\u001b[2J " + number));
            });
    Diagnosis diagnosis = diagnose(cluster, List.of());
    assertFitsAScreen(diagnosis.print(false), 70);
    assertThat(diagnosis.isFit()).isFalse();
    assertThat(diagnosis.print(false))
        .contains("and 97 other values", "--all shows 90 more", "NOT fit: 100 errors")
        .doesNotContain("\u001b");
  }

  @Test
  void aSmallGroupShowsEveryLink() {
    List<MeasuredLink> links = LinkCheckTest.links(3, 1, new LinkSchedule.Pair(0, 2)::equals);
    assertThat(LinkTable.print(links, Backend.NCCL, false))
        .endsWith(
            """
                                 0     1
                           1 10.00
                           2  1.00 10.00
            """);
  }

  @Test
  void aBrokenLinkIsAnError() {
    LinkProbeResult probe =
        new LinkProbeResult(
            List.of("a", "b", "c"), List.of(new LinkProbeResult.BrokenLink("a", "c", "no answer")));
    Diagnosis diagnosis = new Diagnosis(null, null, List.of(), probe, LinkCheck.ofBroken(probe));
    assertThat(diagnosis.isFit()).isFalse();
    assertThat(diagnosis.print(false))
        .contains(
            "links      1 of 3 pairs of hosts broken",
            "a to c: no answer",
            "ERROR      The link is broken between a and c");
  }

  @Test
  void sparksWrappingAndStackTracesAreLeftOutOfAFailure() {
    String retried =
        """
        Job aborted due to stage failure: ShuffleMapStage 0 has failed. Most recent failure reason:
        io.sparkcollectives.api.TransportException: rank 1 failed: Connection reset.
        \tat io.sparkcollectives.internal.session.RankStateMachine.fail(RankStateMachine.java:1)
        """;
    String fatal = "Job aborted due to stage failure: rank 0 failed: no GPU\n\nDriver stacktrace:";
    assertThat(ReportText.summarize(new Exception(retried)))
        .isEqualTo("rank 1 failed: Connection reset.");
    assertThat(ReportText.summarize(new Exception(fatal))).isEqualTo("rank 0 failed: no GPU");
  }
}
