package io.sparkcollectives.internal.coordinator;

import io.sparkcollectives.internal.common.PauseAwareClock;
import io.sparkcollectives.internal.protocol.FailureCause;
import io.sparkcollectives.internal.protocol.FailureConfig;
import io.sparkcollectives.internal.protocol.GroupId;
import io.sparkcollectives.internal.protocol.RankFault;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** A real coordinator on a clock that a test moves, and what it has decided. */
final class SteppedCoordinator extends CoordinatorListener {
  /** Its warnings, and the causes of its recoveries and failures, in order. */
  final List<String> messages = new ArrayList<>();

  final List<String> killed = new ArrayList<>();

  private long now;
  final Coordinator coordinator = new Coordinator(new PauseAwareClock(() -> now), this);

  /** Returns a group whose timeout is too long to matter. */
  ScriptedGroup group(int size, Duration stallTimeout) {
    return new ScriptedGroup(
        coordinator,
        0,
        size,
        new FailureConfig(Duration.ofMinutes(30), stallTimeout, 3, true, false));
  }

  /** Lets time pass, while the ranks report as {@code heartbeats} has them do. */
  void pass(int seconds, Runnable heartbeats) {
    heartbeats.run();
    for (int step = 0; step < seconds * 4; step++) {
      now += TimeUnit.MILLISECONDS.toNanos(250);
      heartbeats.run();
      coordinator.tick();
    }
  }

  @Override
  public void late(GroupId id, String warning) {
    messages.add(warning);
  }

  @Override
  public void recovering(GroupId id, FailureCause cause, String flightTable) {
    messages.add(cause.message());
  }

  @Override
  public void failed(GroupId id, FailureCause cause, RankFault fault, String flightTable) {
    messages.add(cause.message());
  }

  @Override
  public void silent(String executor) {
    killed.add(executor);
  }
}
