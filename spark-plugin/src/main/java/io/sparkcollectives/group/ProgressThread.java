package io.sparkcollectives.group;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** Drives a rank's transfers while its own thread does other things. It starts on first need. */
final class ProgressThread {
  /** Short, because the rank's own thread cannot take over during a poll. */
  private static final long POLL_NANOS = TimeUnit.MICROSECONDS.toNanos(500);

  private static final long IDLE_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

  private final Member member;
  private final String name;
  private volatile @Nullable Thread thread;
  private volatile boolean relieved;
  private volatile boolean stopped;

  ProgressThread(Member member, int rank) {
    this.member = member;
    this.name = "progress-" + rank;
  }

  /** Leaves the driving to the caller. */
  void relieve() {
    relieved = true;
  }

  /** Takes over whatever is unfinished. */
  void resume() {
    relieved = false;
    if (member.unfinished() > 0) {
      if (thread == null) {
        thread = Threads.start(name, this::run);
      }
      LockSupport.unpark(thread);
    }
  }

  void stop() {
    stopped = true;
    LockSupport.unpark(thread);
  }

  private void run() {
    while (!stopped) {
      if (relieved || !member.advance(POLL_NANOS)) {
        LockSupport.parkNanos(IDLE_NANOS);
      }
    }
  }
}
