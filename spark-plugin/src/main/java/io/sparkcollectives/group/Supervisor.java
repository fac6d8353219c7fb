package io.sparkcollectives.group;

import io.sparkcollectives.api.CollectiveException;
import java.util.Optional;
import java.util.concurrent.TimeUnit;

/** What the watchdog does for one rank, even while the rank's own thread is busy or stuck. */
final class Supervisor {
  /** Most ranks meet a failure in their next call. Only the others are interrupted. */
  private static final long INTERRUPT_NANOS = TimeUnit.MILLISECONDS.toNanos(200);

  final Charter charter;
  final Member member;
  private final Host host;
  private final Ticks clock;
  private final Thread owner = Thread.currentThread();
  private long failedAt = -1;
  private boolean interrupted;
  private boolean leaving;
  private boolean condemned;

  Supervisor(Charter charter, Member member, Host host, Ticks clock) {
    this.charter = charter;
    this.member = member;
    this.host = host;
    this.clock = clock;
  }

  synchronized void check() {
    Optional<String> cancellation = host.cancellation();
    if (cancellation.isPresent() && failedAt < 0) {
      member.fail(Fault.Kind.LOST, new CollectiveException(cancellation.get()));
    }
    member.tick();
    if (member.isAbortOverdue()) {
      condemn("aborting a communicator of " + charter.id() + " did not return");
    }
    boolean watched = charter.limits().asyncErrorHandling() || cancellation.isPresent();
    if (watched && !leaving && member.hasFailed()) {
      stopOwner();
    }
  }

  private void stopOwner() {
    long now = clock.now();
    failedAt = failedAt < 0 ? now : failedAt;
    if (!interrupted && now - failedAt > INTERRUPT_NANOS) {
      interrupted = true;
      owner.interrupt();
    }
    if (now - failedAt > charter.limits().stopNanos()) {
      condemn(
          "a task of %s still runs %s after its group failed"
              .formatted(charter.id(), Texts.duration(now - failedAt)));
    }
  }

  private void condemn(String reason) {
    if (!condemned) {
      condemned = true;
      host.condemn(reason);
    }
  }

  /** Called by the rank's thread, which goes on to other work. */
  @SuppressWarnings("ReferenceEquality")
  synchronized void stopInterrupting() {
    leaving = true;
    if (interrupted && Thread.currentThread() == owner) {
      Thread.interrupted();
    }
  }
}
