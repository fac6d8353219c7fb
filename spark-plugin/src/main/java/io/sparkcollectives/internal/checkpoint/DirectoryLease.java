package io.sparkcollectives.internal.checkpoint;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.sparkcollectives.internal.common.DaemonThreads;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.fs.Path;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * One job's claim to a checkpoint directory. The holder keeps rewriting a file, and another job
 * takes over once that has stayed the same for a while, so hosts' clocks need not agree.
 */
final class DirectoryLease implements AutoCloseable {
  private static final Duration RENEWAL = Duration.ofSeconds(1);
  private static final Duration EXPIRY = Duration.ofSeconds(15);

  /** A job that has just ended may renew once more. */
  private static final Duration GRACE = Duration.ofSeconds(3);

  private final CheckpointLocation location;
  private final Path file;
  private final String holder;
  private final ScheduledExecutorService renewals =
      Executors.newSingleThreadScheduledExecutor(body -> DaemonThreads.unstarted("lease", body));
  private long renewed;
  private boolean isWritten;
  private @Nullable String takenBy;

  /**
   * @throws IllegalStateException if another job holds it
   */
  DirectoryLease(CheckpointLocation location, String job) throws IOException, InterruptedException {
    this.location = location;
    this.file = new Path(location.root(), "lease");
    this.holder = job + "\n" + UUID.randomUUID() + "\n";
    awaitFree();
    write();
    checkHeld();
    var unused =
        renewals.scheduleWithFixedDelay(
            this::renew, RENEWAL.toMillis(), RENEWAL.toMillis(), TimeUnit.MILLISECONDS);
  }

  private void awaitFree() throws IOException, InterruptedException {
    long began = System.nanoTime();
    Optional<String> first = read();
    for (Optional<String> seen = first; seen.isPresent(); seen = read()) {
      boolean alive = !seen.equals(first) && !seen.get().isEmpty();
      long waited = System.nanoTime() - began;
      if (alive && waited > GRACE.toNanos()) {
        throw inUse(seen.get());
      }
      if (waited > EXPIRY.toNanos()) {
        return;
      }
      Thread.sleep(100);
    }
  }

  private IllegalStateException inUse(String lease) {
    return new IllegalStateException(
        "%s is in use by %s. Let that job end, or give each job a checkpointDir of its own."
            .formatted(location.path(), lease.lines().findFirst().orElse("another job")));
  }

  private Optional<String> read() throws IOException {
    try {
      return Optional.of(location.readText(file));
    } catch (FileNotFoundException e) {
      return Optional.empty();
    }
  }

  private void write() throws IOException {
    isWritten = false;
    try (OutputStream out = location.files().create(file, true)) {
      out.write((holder + ++renewed + "\n").getBytes(UTF_8));
    }
    isWritten = true;
  }

  /** Throws if another job has taken over, as after a long pause of this one. */
  synchronized void checkHeld() throws IOException {
    String lease = read().orElse("");
    // Only a renewal that failed excuses an empty file. The other job may have ended since.
    if (takenBy == null && !lease.startsWith(holder) && (isWritten || !lease.isEmpty())) {
      takenBy = lease;
    }
    if (takenBy != null) {
      throw inUse(takenBy);
    }
  }

  private synchronized void renew() {
    try {
      if (!renewals.isShutdown()) {
        checkHeld();
        write();
      }
    } catch (IOException e) {
      LoggerFactory.getLogger(DirectoryLease.class).warn("Cannot renew {}: {}", file, e.toString());
    }
  }

  @Override
  public synchronized void close() throws IOException {
    renewals.shutdown();
    if (read().orElse("").startsWith(holder)) {
      location.files().delete(file, false);
    }
  }
}
