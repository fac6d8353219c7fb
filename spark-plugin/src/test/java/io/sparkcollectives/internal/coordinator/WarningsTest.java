package io.sparkcollectives.internal.coordinator;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.internal.protocol.RankActivity;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongConsumer;
import org.junit.jupiter.api.Test;

/** What the coordinator says of long waits and silences, on a clock that the test moves. */
class WarningsTest {
  private final SteppedCoordinator driver = new SteppedCoordinator();
  private final ScriptedGroup group = driver.group(2, Duration.ofSeconds(10));

  @Test
  void aWaitForARankThatLoadsIsWarnedOfEachMinute() {
    driver.pass(
        200,
        () -> {
          group.call(0, true);
          group.report(1, RankActivity.LOADING);
        });
    assertThat(driver.messages)
        .hasSize(3)
        .allMatch(text -> text.matches("rank 1 .* has been loading for .* rank 0 .* has waited.*"));
  }

  @Test
  void ranksThatAllLoadWaitForNobody() {
    driver.pass(200, () -> group.forAll(rank -> group.report(rank, RankActivity.LOADING)));
    assertThat(driver.messages).isEmpty();
  }

  @Test
  void ranksThatAllHangBeforeTheRendezvousAreWarnedOf() {
    driver.pass(130, () -> group.forAll(rank -> group.report(rank, RankActivity.JOINING)));
    assertThat(driver.messages)
        .hasSize(2)
        .allMatch(text -> text.contains("has been opening its device"));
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
    AtomicLong moved = new AtomicLong();
    driver.pass(30, () -> heartbeats.accept(moved.incrementAndGet()));
    driver.pass(9, () -> heartbeats.accept(0));
    assertThat(driver.messages).isEmpty();

    driver.pass(2, () -> heartbeats.accept(0));
    driver.pass(1, () -> group.forAll(rank -> group.confirmHalt(rank, null)));

    assertThat(driver.messages)
        .singleElement()
        .asString()
        .startsWith("Ranks wait for each other, and nothing has moved for 10.0 s")
        .contains("rank 1 (executor node1 on node0) is at message 1 from rank 0 to rank 1, recv()");
  }

  @Test
  void oneSilentExecutorIsKilled() {
    group.computeAll();
    driver.pass(15, () -> group.compute(0));
    assertThat(driver.killed).containsExactly("node1");
  }
}
