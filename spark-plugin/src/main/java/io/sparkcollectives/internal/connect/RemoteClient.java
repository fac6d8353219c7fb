package io.sparkcollectives.internal.connect;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.sparkcollectives.internal.coordinator.OutputQueue;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongSupplier;
import org.apache.spark.sql.Row;

/**
 * What the server holds for one session. Its client asks for output all the time, which also shows
 * that it is alive, until it is told that the session is idle.
 */
final class RemoteClient {
  /** After this long without a job the client stops asking, so that Spark can end its session. */
  private static final Duration IDLE = Duration.ofMinutes(10);

  /** Spark logs a line for each request. */
  private static final Duration LONGEST_WAIT = Duration.ofSeconds(5);

  /** Numbers go on rising when a session is forgotten and comes back. */
  private static final AtomicLong CHUNKS = new AtomicLong();

  private final String jobTag;
  private final Duration timeout;
  private final LongSupplier clock;
  private final OutputQueue output = new OutputQueue();
  private final Map<String, ValuePages> unreadValues = new HashMap<>();
  private final Set<Integer> jobs = new HashSet<>();
  private final Set<Integer> jobsWithGroups = new HashSet<>();

  /** It is sent until the client names it as printed, for a reply may be lost or overtaken. */
  private String chunk = "";

  private long chunkNumber;
  private long lastHeard;
  private long lastUsed;
  private boolean toldIdle;

  RemoteClient(String jobTag, Duration timeout, LongSupplier clock) {
    this.jobTag = jobTag;
    this.timeout = timeout;
    this.clock = clock;
    lastHeard = clock.getAsLong();
    lastUsed = lastHeard;
  }

  String jobTag() {
    return jobTag;
  }

  OutputQueue output() {
    return output;
  }

  synchronized void noteHeard() {
    lastHeard = clock.getAsLong();
    toldIdle = false;
  }

  synchronized void noteUse() {
    lastUsed = clock.getAsLong();
  }

  synchronized void jobStarted(int job, boolean hasGroup) {
    jobs.add(job);
    if (hasGroup) {
      jobsWithGroups.add(job);
    }
  }

  synchronized void jobEnded(int job) {
    jobsWithGroups.remove(job);
    if (jobs.remove(job)) {
      noteUse();
    }
  }

  /** Returns, once, each job with a group that the client has left for longer than the timeout. */
  synchronized List<Integer> takeAbandonedJobs() {
    if (toldIdle || clock.getAsLong() - lastHeard < timeout.toNanos()) {
      return List.of();
    }
    List<Integer> abandoned = List.copyOf(jobsWithGroups);
    jobsWithGroups.clear();
    return abandoned;
  }

  /** Until then, a query that outlives its client may still start a group. */
  synchronized boolean canBeForgotten() {
    return isIdle() && clock.getAsLong() - lastHeard > IDLE.toNanos();
  }

  private boolean isIdle() {
    return jobs.isEmpty() && clock.getAsLong() - lastUsed > IDLE.toNanos();
  }

  /** Returns the first chunk of output after the one that the client has printed. */
  ObjectNode outputAfter(long printed, boolean waits) {
    if (waits && !hasChunkAfter(printed)) {
      try {
        output.awaitText(Collections.min(List.of(LONGEST_WAIT, timeout.dividedBy(3))));
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new CancellationException("The wait for the ranks' output was interrupted.");
      }
    }
    synchronized (this) {
      boolean repeated = hasChunkAfter(printed);
      if (!repeated) {
        chunk = output.take();
        chunkNumber = chunk.isEmpty() ? 0 : CHUNKS.incrementAndGet();
      }
      toldIdle = waits && isIdle();
      return JsonNodeFactory.instance
          .objectNode()
          .put("number", chunkNumber)
          .put("text", chunk)
          .put("more", repeated)
          .put("idle", toldIdle);
    }
  }

  private synchronized boolean hasChunkAfter(long printed) {
    return chunkNumber > printed;
  }

  /** Keeps what is left of the values for {@link #takeValues}. It may run jobs. */
  List<Row> nextPage(String key, ValuePages values) {
    List<Row> page = values.next();
    if (values.hasNext()) {
      synchronized (this) {
        unreadValues.put(key, values);
      }
    }
    return page;
  }

  synchronized ValuePages takeValues(String key) {
    ValuePages values = unreadValues.remove(key);
    if (values == null) {
      throw new IllegalArgumentException(
          "This session has no values of that run, or has not read them for too long. Run it"
              + " again.");
    }
    return values;
  }

  synchronized void dropValues(String key) {
    unreadValues.remove(key);
  }
}
