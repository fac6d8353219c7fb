package io.sparkcollectives.internal.connect;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

/** What takes minutes on a server. Python's tests have the rest. */
class RemoteClientTest {
  private static final Duration TIMEOUT = Duration.ofMillis(3);
  private static final Duration LONG = Duration.ofMinutes(11);

  private final AtomicLong nanos = new AtomicLong();
  private final RemoteClient client = new RemoteClient("tag", TIMEOUT, nanos::get);

  private void pass(Duration time) {
    nanos.addAndGet(time.toNanos());
  }

  private boolean isToldIdle() {
    client.noteHeard();
    return client.outputAfter(0, true).get("idle").asBoolean();
  }

  @Test
  void aSilentClientLosesOnlyItsJobsWithGroupsAndAnyThatStartLater() {
    client.jobStarted(1, false);
    client.jobStarted(2, true);
    pass(TIMEOUT.minusNanos(1));
    assertThat(client.takeAbandonedJobs()).isEmpty();

    pass(Duration.ofNanos(1));
    assertThat(client.takeAbandonedJobs()).containsExactly(2);
    client.jobStarted(3, true);
    assertThat(client.takeAbandonedJobs()).containsExactly(3);

    client.noteHeard();
    client.jobStarted(4, true);
    assertThat(client.takeAbandonedJobs()).isEmpty();
  }

  @Test
  void aSessionIsIdleOnlyLongAfterItsLastJob() {
    client.jobStarted(1, false);
    pass(LONG);
    assertThat(isToldIdle()).isFalse();
    client.jobEnded(1);
    assertThat(isToldIdle()).isFalse();

    pass(LONG);
    assertThat(isToldIdle()).isTrue();
    assertThat(client.canBeForgotten()).isFalse();
    pass(LONG);
    assertThat(client.canBeForgotten()).isTrue();
  }

  @Test
  void aClientThatWasToldToStopAskingKeepsItsGroups() {
    pass(LONG);
    assertThat(isToldIdle()).isTrue();

    client.jobStarted(1, true);
    pass(LONG);

    assertThat(client.takeAbandonedJobs()).isEmpty();
    assertThat(client.canBeForgotten()).isFalse();
  }
}
