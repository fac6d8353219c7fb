package io.sparkcollectives.group;

import java.util.concurrent.atomic.AtomicLong;

/** Counts a rank's {@link Usage} on the data path, without a lock. */
final class Meter {
  private final AtomicLong operations = new AtomicLong();
  private final AtomicLong bytes = new AtomicLong();
  private final AtomicLong waitNanos = new AtomicLong();

  /** Counts the phase of a transfer that has just ended, unless it is the library's own. */
  void count(Transfer transfer) {
    if (!transfer.entries.isEmpty() && !transfer.entries.get(0).lane().equals(Lane.SETUP)) {
      bytes.addAndGet(transfer.bytes());
      operations.addAndGet(transfer.hasSequel() ? 0 : transfer.entries.size());
    }
  }

  void countWait(long nanos) {
    waitNanos.addAndGet(nanos);
  }

  Usage read(int recoveries) {
    return new Usage(operations.get(), bytes.get(), waitNanos.get(), recoveries);
  }
}
