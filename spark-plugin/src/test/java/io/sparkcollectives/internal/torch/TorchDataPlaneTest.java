package io.sparkcollectives.internal.torch;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.api.CollectiveMismatchException;
import io.sparkcollectives.api.CollectiveTimeoutException;
import io.sparkcollectives.internal.common.PauseAwareClock;
import io.sparkcollectives.internal.coordinator.Coordinator;
import io.sparkcollectives.internal.coordinator.CoordinatorListener;
import io.sparkcollectives.internal.protocol.CallStats;
import io.sparkcollectives.internal.protocol.FailureConfig;
import io.sparkcollectives.internal.protocol.GroupId;
import io.sparkcollectives.internal.protocol.GroupSpec;
import io.sparkcollectives.internal.protocol.HeartbeatCodec;
import io.sparkcollectives.internal.protocol.RankFault;
import io.sparkcollectives.internal.protocol.RankLocation;
import io.sparkcollectives.internal.session.RankStateMachine;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

/**
 * The real coordinator and state machines, on a clock of the test's, over recorders in the form of
 * torch's for NCCL. The Python tests have torch itself.
 */
class TorchDataPlaneTest {
  private static final int CAPACITY = 8;
  private static final GroupSpec SPEC =
      new GroupSpec(
          new GroupId(0, 0),
          2,
          new FailureConfig(Duration.ofSeconds(60), Duration.ofSeconds(5), 3, true, false));

  private long now;
  private final PauseAwareClock clock = new PauseAwareClock(() -> now);
  private final Coordinator coordinator = new Coordinator(clock, new CoordinatorListener());
  private final Rank first = new Rank(0);
  private final Rank second = new Rank(1);
  private final List<Rank> both = List.of(first, second);

  private final class Rank {
    final RankStateMachine state;
    final TorchDataPlane plane;
    final List<String> entries = new ArrayList<>();
    final List<String> groups = new ArrayList<>(List.of("0"));
    String destroying = "";
    String connecting = "null";
    boolean killed;

    Rank(int rank) {
      RankLocation location = new RankLocation("e" + rank, "host");
      state = new RankStateMachine(SPEC, rank, location, clock, Runnable::run, () -> {});
      var unused = state.tryJoin(true);
      plane = new TorchDataPlane(state, clock, () -> killed = true);
      state.observe(plane);
      report();
    }

    void add(long number, String name, long elements, String progress) {
      add("0", number, name, elements, progress);
    }

    void add(String group, long number, String name, long elements, String progress) {
      entries.add(
          """
          {"record_id": %d, "time_created_ns": %d, "process_group": ["%s", "pg"],
           "collective_seq_id": %d, "profiling_name": "nccl:%s", "is_p2p": %b,
           "input_sizes": [[%d]], "input_dtypes": ["Float"], "thread_id": "1",
           "state": "%s", "retired": %b, "duration_ms": 2, "timeout_ms": 600000}\
          """
              .formatted(
                  entries.size(),
                  entries.size(),
                  group,
                  number,
                  name,
                  name.startsWith("send"),
                  elements,
                  progress,
                  progress.equals("completed")));
    }

    void reduce(long from, long to) {
      for (long number = from; number <= to; number++) {
        add(number, "all_reduce", number, "completed");
      }
    }

    void report() {
      List<String> ring = entries.subList(Math.max(0, entries.size() - CAPACITY), entries.size());
      String listed =
          groups.stream()
              .map("{\"name\": \"%s\", \"members\": \"3\", \"backends\": [\"nccl\"]}"::formatted)
              .collect(joining(","));
      String json =
          """
          {"traces": {"nccl": {"version": "2.10", "entries": [%s]}}, "destroying": [%s],
           "groups": [%s], "connecting": %s,
           "backgroundThreads": [], "seesStarts": true, "stack": "  in train"}\
          """
              .formatted(String.join(",", ring), destroying, listed, connecting);
      plane.accept(AgentReport.parse(json.getBytes(UTF_8)), plane.needsLastReport());
      destroying = "";
    }
  }

  /** Lets time pass, in which agents report only for a halt. */
  private void pass(int seconds) {
    for (int tick = 0; tick < 10 * seconds; tick++) {
      now += TimeUnit.MILLISECONDS.toNanos(100);
      for (Rank rank : both) {
        if (rank.plane.needsLastReport()) {
          rank.report();
        }
        byte[] sent = HeartbeatCodec.HEARTBEATS.encode(List.of(rank.state.heartbeat()));
        rank.state.apply(coordinator.onHeartbeat(HeartbeatCodec.HEARTBEATS.decode(sent).get(0)));
      }
      coordinator.tick();
    }
  }

  private void reportAndPass(int seconds) {
    both.forEach(Rank::report);
    pass(seconds);
  }

  private void assertCommits() {
    both.forEach(rank -> rank.state.voteToCommit());
    reportAndPass(3);
    assertThat(first.state.error()).isNull();
    assertThat(both).allMatch(rank -> rank.state.hasCommitted());
  }

  private Throwable verdict() {
    assertThat(both).allMatch(rank -> rank.killed);
    return requireNonNull(first.state.error());
  }

  @Test
  void eachCallCountsOnceThoughTracesRepeatIt() {
    for (int number = 1; number <= 20; number++) {
      for (Rank rank : both) {
        rank.reduce(number, number);
        rank.report();
      }
    }

    assertCommits();
    assertThat(first.state.stats()).isEqualTo(new CallStats(20, 4 * 210, 40_000_000, 0));
  }

  /** A training may return before torch's watchdog, which runs every 100 ms, has seen them. */
  @Test
  void aCallCountsOnceItsKernelHasEndedThoughItIsNotRetired() {
    first.add(1, "all_reduce", 5, "completed");
    String retired = first.entries.get(0);
    first.entries.set(0, retired.replace("\"retired\": true", "\"retired\": false"));
    first.add(2, "all_reduce", 7, "started");
    first.report();
    first.report();
    assertThat(first.state.stats()).isEqualTo(new CallStats(1, 4 * 5, 0, 0));

    first.entries.set(0, retired);
    first.report();
    assertThat(first.state.stats()).isEqualTo(new CallStats(1, 4 * 5, 2_000_000, 0));
  }

  @Test
  void ranksAgreeWhereverTheirTracesEndOrLoseEntries() {
    Random random = new Random(16);
    for (int number = 1; number <= 400; number += 1 + random.nextInt(2)) {
      boolean coalesced = random.nextInt(4) == 0;
      for (Rank rank : both) {
        rank.add(number, "all_reduce", number, coalesced ? "scheduled" : "completed");
        if (random.nextInt(6) == 0) {
          reportAndPass(1);
        }
        if (coalesced) {
          rank.add(number, "all_reduce", 1, "scheduled");
          rank.add(number, "coalesced", 0, "completed");
        }
        if (random.nextInt(4) == 0) {
          rank.add(number, "send 0->1", random.nextInt(9), "completed");
        }
      }
    }

    assertCommits();
  }

  @Test
  void aRankWhoseLastCallsWereLostIsNotBlamedForThem() {
    both.forEach(rank -> rank.reduce(1, 3));
    for (int i = 0; i < CAPACITY; i++) {
      second.add(3, "send 1->0", 1, "completed");
    }

    assertCommits();
  }

  @Test
  void aCallThatIsNeverRetiredEndsWithTheNext() {
    first.add(1, "all_reduce", 1, "scheduled");
    first.report();
    assertThat(first.plane.isIdle()).isFalse();

    first.reduce(2, 2);
    first.report();

    assertThat(first.plane.isIdle()).isTrue();
  }

  @Test
  void aMismatchThatEndedIsFoundManyCallsLater() {
    first.add(1, "all_reduce", 5, "completed");
    second.add(1, "all_reduce", 6, "completed");
    both.forEach(rank -> rank.reduce(2, CAPACITY));
    reportAndPass(1);

    assertThat(verdict())
        .isInstanceOf(CollectiveMismatchException.class)
        .hasMessageContaining(
            "operation 1 of the default nccl group: rank 0 called all_reduce(5 float32), rank 1"
                + " called all_reduce(6 float32)")
        .hasMessageContaining("Python stack of rank 0");
  }

  @Test
  void aMismatchIsFoundAfterLostEntries() {
    both.forEach(rank -> rank.reduce(1, 5));
    first.report();
    both.forEach(rank -> rank.reduce(6, 11));
    first.add(12, "all_reduce", 1, "started");
    second.add(12, "all_reduce_barrier", 1, "started");
    reportAndPass(1);

    assertThat(verdict()).hasMessageContaining("rank 0 called all_reduce, rank 1 called barrier");
  }

  @Test
  void aHaltWaitsForTheCallsThatAreNotYetReported() {
    first.add(1, "broadcast", 1, "started");
    second.add(1, "all_reduce", 1, "started");
    second.report();
    second.state.fail(RankFault.Recoverability.LOST, new IllegalStateException("crashed"));
    pass(1);

    assertThat(verdict()).hasMessageContaining("rank 0 called broadcast, rank 1 called all_reduce");
  }

  @Test
  void aGroupThatIsDestroyedACallEarlyIsAMismatch() {
    both.forEach(rank -> rank.reduce(1, 2));
    first.add(3, "all_reduce", 3, "started");
    second.destroying = "\"0\"";
    reportAndPass(1);

    assertThat(verdict())
        .hasMessageStartingWith(
            "rank 1 (executor e1 on host) destroyed its process group without operation 3");
  }

  @Test
  void aGroupMayBeMadeAgainUnderItsName() {
    for (Rank rank : both) {
      rank.reduce(1, 2);
      rank.destroying = "\"0\"";
      rank.report();
      rank.add(1, "broadcast", 9, "completed");
      rank.report();
      pass(1);
    }

    assertCommits();
    assertThat(first.state.stats().operations()).isEqualTo(3);
  }

  @Test
  void aCallThatAllHaveStartedIsStuckAndOneBehindAKernelIsLate() {
    both.forEach(rank -> rank.reduce(1, 1));
    first.add(2, "all_reduce", 1, "started");
    second.add(2, "all_reduce", 1, "scheduled");
    reportAndPass(30);
    assertThat(first.state.error()).isNull();

    second.entries.remove(1);
    second.add(2, "all_reduce", 1, "started");
    reportAndPass(6);

    assertThat(verdict())
        .isInstanceOf(CollectiveTimeoutException.class)
        .hasMessageStartingWith("All ranks arrived at operation 2")
        .hasMessageNotContaining("withRecovery");
    assertThat(first.state.epoch()).isZero();
  }

  @Test
  void oldReportsOfCallsInTheSameOrderMakeNoCycle() {
    both.forEach(rank -> rank.groups.add("1"));
    first.add(1, "all_reduce", 1, "completed");
    first.add(2, "all_reduce", 1, "started");
    second.add(1, "all_reduce", 1, "started");
    second.add(2, "all_reduce", 1, "scheduled");
    second.add("1", 1, "all_reduce", 1, "started");
    reportAndPass(4);

    assertThat(first.state.error()).isNull();
  }

  @Test
  void callsOfTwoGroupsThatQueueInOppositeOrdersAreAMismatch() {
    both.forEach(rank -> rank.groups.add("1"));
    first.add("0", 1, "all_reduce", 1, "started");
    first.add("1", 1, "all_reduce", 1, "scheduled");
    second.add("1", 1, "all_reduce", 1, "started");
    second.add("0", 1, "all_reduce", 1, "scheduled");
    reportAndPass(2);
    assertThat(first.state.error()).isNull();

    reportAndPass(2);

    assertThat(verdict()).hasMessageStartingWith("Ranks wait for each other in a cycle of 2.");
  }

  @Test
  void aMemberThatHasYetToMakeTheGroupIsLate() {
    first.groups.add("1");
    first.add("1", 1, "all_reduce", 1, "started");
    reportAndPass(61);

    assertThat(verdict()).hasMessageStartingWith("rank 1 (executor e1 on host) did not arrive");
  }

  @Test
  void aMemberThatWaitsElsewhereInsteadOfMakingTheGroupTimesOut() {
    first.groups.add("1");
    first.add("1", 1, "all_reduce", 1, "started");
    second.add("0", 1, "all_reduce", 1, "started");
    reportAndPass(120);

    assertThat(verdict())
        .isInstanceOf(CollectiveTimeoutException.class)
        .hasMessageContaining("rank 0 (executor e0 on host) is at operation 1 of nccl group 1");
  }

  @Test
  void aRankMayGoOnAloneOnceItHasDestroyedItsGroups() {
    for (Rank rank : both) {
      rank.reduce(1, 2);
      rank.destroying = "\"0\"";
      rank.report();
      rank.groups.clear();
    }
    second.state.voteToCommit();
    pass(130);

    assertCommits();
  }

  @Test
  void aRankIsLateForAFirstCallThatTorchHasYetToRecord() {
    first.connecting = "{\"group\": \"0\", \"name\": \"all_gather\"}";
    reportAndPass(61);

    assertThat(verdict())
        .hasMessageStartingWith("rank 1 (executor e1 on host) did not arrive within")
        .hasMessageContaining("operation 1 of the default nccl group, all_gather()")
        .hasMessageEndingWith("Python stack of rank 1 (executor e1 on host):\n  in train");
  }
}
