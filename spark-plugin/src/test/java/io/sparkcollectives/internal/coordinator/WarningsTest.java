package io.sparkcollectives.internal.coordinator;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.internal.common.PauseAwareClock;
import io.sparkcollectives.internal.protocol.FailureCause;
import io.sparkcollectives.internal.protocol.FailureConfig;
import io.sparkcollectives.internal.protocol.GroupId;
import io.sparkcollectives.internal.protocol.RankActivity;
import io.sparkcollectives.internal.protocol.RankFault;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.LongConsumer;
import org.junit.jupiter.api.Test;

/** What the coordinator says of long waits and silences, on a clock that the test moves. */
class WarningsTest extends CoordinatorListener {
  private final List<String> said = new ArrayList<>();
  private final List<String> killed = new ArrayList<>();
  private long now;
  private final Coordinator coordinator = new Coordinator(new PauseAwareClock(() -> now), this);
  private final ScriptedGroup group =
      new ScriptedGroup(
          coordinator,
          0,
          2,
          new FailureConfig(Duration.ofMinutes(30), Duration.ofSeconds(10), 3, true, false));

  @Override
  public void late(GroupId id, String warning) {
    said.add(warning);
  }

  @Override
  public void failed(GroupId id, FailureCause cause, RankFault fault, String flightTable) {
    said.add(cause.message());
  }

  @Override
  public void recovering(GroupId id, FailureCause cause, String flightTable) {
    said.add(cause.message());
  }

  @Override
  public void silent(String executor) {
    killed.add(executor);
  }

  private void pass(int seconds, Runnable heartbeats) {
    for (int step = 0; step < seconds * 4; step++) {
      heartbeats.run();
      now += TimeUnit.MILLISECONDS.toNanos(250);
      coordinator.tick();
    }
  }

  @Test
  void aWaitForARankThatLoadsIsWarnedOfEachMinute() {
    pass(
        200,
        () -> {
          group.call(0, true);
          group.report(1, RankActivity.LOADING);
        });
    assertThat(said)
        .hasSize(3)
        .allMatch(text -> text.matches("rank 1 .* has been loading for .* rank 0 .* has waited.*"));
  }

  @Test
  void ranksThatAllLoadWaitForNobody() {
    pass(200, () -> group.forAll(rank -> group.report(rank, RankActivity.LOADING)));
    assertThat(said).isEmpty();
  }

  @Test
  void ranksThatAllHangBeforeTheRendezvousAreWarnedOf() {
    pass(130, () -> group.forAll(rank -> group.report(rank, RankActivity.JOINING)));
    assertThat(said).hasSize(2).allMatch(text -> text.contains("has been opening its device"));
  }

  @Test
  void aMessageOfASendRecvMustMoveThoughTheReplyHasNoSenderYet() {
    int[] request = {0, 1};
    int[] reply = {1, 0};
    LongConsumer heartbeats =
        bytesMoved -> {
          group.exchange(0, bytesMoved, request, reply);
          group.exchange(1, bytesMoved, request);
        };
    pass(30, () -> heartbeats.accept(now));
    pass(9, () -> heartbeats.accept(0));
    assertThat(said).isEmpty();

    pass(2, () -> heartbeats.accept(0));
    pass(1, () -> group.forAll(rank -> group.confirmHalt(rank, null)));

    assertThat(said)
        .singleElement()
        .asString()
        .startsWith("Ranks wait for each other, and nothing has moved for 10.0 s")
        .contains("rank 1 (executor node1 on node0) is at message 1 from rank 0 to rank 1, recv()");
  }

  @Test
  void oneSilentExecutorIsKilled() {
    group.computeAll();
    pass(15, () -> group.compute(0));
    assertThat(killed).containsExactly("node1");
  }
}
