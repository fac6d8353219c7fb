package io.sparkcollectives.internal.coordinator;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** What ranks have printed, until a Python driver or client takes it for its standard error. */
public final class OutputQueue {
  private static final int MAX_CHARS = 4 << 20;

  /** The lines of one heartbeat. */
  private record Printed(int stage, int rank, List<String> lines) {}

  private final List<Printed> printed = new ArrayList<>();
  private final Map<Integer, OutputQueue> diversions = new HashMap<>();
  private long chars;
  private long leftOut;

  /** It never waits for the reader. */
  synchronized void add(int stage, int rank, List<String> lines) {
    OutputQueue other = diversions.get(stage);
    if (other != null) {
      other.add(stage, rank, lines);
    } else if (chars >= MAX_CHARS) {
      leftOut += lines.size();
    } else if (!lines.isEmpty()) {
      printed.add(new Printed(stage, rank, lines));
      chars += lines.stream().mapToLong(line -> prefix(rank).length() + line.length() + 1L).sum();
      notifyAll();
    }
  }

  /** Sends a stage's lines to another queue, beginning with those that are here already. */
  public synchronized void divert(int stage, OutputQueue other) {
    diversions.put(stage, other);
    List<Printed> all = List.copyOf(printed);
    printed.clear();
    chars = 0;
    all.forEach(each -> add(each.stage(), each.rank(), each.lines()));
  }

  public synchronized void endDiversionsTo(OutputQueue other) {
    diversions.values().removeIf(other::equals);
  }

  /** Returns whether there is text, after waiting up to a second for some. */
  public boolean awaitText() throws InterruptedException {
    return awaitText(Duration.ofSeconds(1));
  }

  @SuppressWarnings("WaitNotInLoop") // Its caller loops.
  public synchronized boolean awaitText(Duration wait) throws InterruptedException {
    if (printed.isEmpty()) {
      TimeUnit.NANOSECONDS.timedWait(this, wait.toNanos());
    }
    return !printed.isEmpty();
  }

  /** Returns the lines so far, and forgets them. */
  public synchronized String take() {
    StringBuilder text = new StringBuilder();
    for (Printed each : printed) {
      each.lines().forEach(line -> text.append(prefix(each.rank())).append(line).append('\n'));
    }
    if (leftOut > 0) {
      text.append(
          "(%d lines of ranks came too fast, and are only in the executors' logs.)\n"
              .formatted(leftOut));
    }
    printed.clear();
    chars = 0;
    leftOut = 0;
    return text.toString();
  }

  private static String prefix(int rank) {
    return "[rank " + rank + "] ";
  }
}
