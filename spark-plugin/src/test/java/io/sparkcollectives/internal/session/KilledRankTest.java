package io.sparkcollectives.internal.session;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.internal.protocol.FailureCause;
import io.sparkcollectives.internal.protocol.FailureConfig;
import io.sparkcollectives.internal.protocol.GroupId;
import io.sparkcollectives.internal.protocol.GroupSpec;
import io.sparkcollectives.internal.protocol.HeartbeatResponse;
import io.sparkcollectives.internal.protocol.RankLocation;
import io.sparkcollectives.testing.MarkerFiles;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Spark kills a halted rank, because a peer has heard the verdict first and failed. */
@Timeout(60)
class KilledRankTest {
  private static final GroupSpec SPEC =
      new GroupSpec(
          new GroupId(1, 0),
          2,
          new FailureConfig(Duration.ofMinutes(5), Duration.ofMinutes(5), 3, true, false));
  private static final FailureCause CAUSE =
      new FailureCause(FailureCause.Category.TRANSPORT, false, "a link broke");
  private static final HeartbeatResponse VERDICT =
      new HeartbeatResponse(2, 0, 0, false, true, null, CAUSE, List.of(), null);

  private static final class KillableTask implements TaskEnvironment {
    volatile boolean killed;

    @Override
    public Optional<String> cancellation() {
      return killed ? Optional.of("killed") : Optional.empty();
    }

    @Override
    public boolean isRetryable(Throwable error, boolean whileLoading) {
      return true;
    }

    @Override
    public void killExecutor(String reason) {
      throw new AssertionError(reason);
    }
  }

  /** Returns what a wait throws if the verdict comes so many heartbeats after the kill. */
  private static Throwable errorOfWait(boolean interrupted, int heartbeats) {
    KillableTask task = new KillableTask();
    AtomicInteger left = new AtomicInteger(heartbeats);
    Watchdog.CoordinatorClient coordinator =
        unused ->
            List.of(task.killed && left.decrementAndGet() <= 0 ? VERDICT : VERDICT.beforeFailure());
    try (Watchdog watchdog = new Watchdog(coordinator, Throwable::printStackTrace)) {
      RankSession session = new RankSession(SPEC, 0, new RankLocation("0", "host"), task, watchdog);
      MarkerFiles.awaitTrue("the halt", session.state()::isBroken);
      task.killed = true;
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
      Throwable error = catchThrowable(() -> session.await(() -> false));
      assertThat(Thread.interrupted()).as("the interrupt stays set").isEqualTo(interrupted);
      assertThat(session.leave(() -> true)).isTrue();
      return error;
    }
  }

  @ParameterizedTest(name = "interrupted: {0}")
  @ValueSource(booleans = {false, true})
  void itStillThrowsTheGroupsCause(boolean interrupted) {
    assertThat(errorOfWait(interrupted, 3))
        .isInstanceOf(TransportException.class)
        .hasMessage("a link broke");
  }

  @ParameterizedTest(name = "interrupted: {0}")
  @ValueSource(booleans = {false, true})
  void itEndsEvenIfNoVerdictComes(boolean interrupted) {
    assertThat(errorOfWait(interrupted, Integer.MAX_VALUE)).hasMessage("killed");
  }
}
