package io.sparkcollectives.internal.python;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.sparkcollectives.internal.common.DaemonThreads;
import io.sparkcollectives.internal.conf.SparkSettings;
import java.io.ByteArrayOutputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Predicate;
import org.apache.spark.SparkEnv;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * Reads the pipe that is a worker's standard output and error, a line at a time. A thread of the
 * worker could not: native code may print while it holds Python's lock.
 */
public final class WorkerOutput {
  private static final int MAX_LINE_BYTES = 4000;

  /** More than a pipe holds, so that one {@link #drain} takes all that was written before it. */
  private static final int DRAIN_BYTES = 4 << 20;

  private static final long BUSY_NANOS = TimeUnit.MICROSECONDS.toNanos(200);
  private static final long IDLE_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

  private final InputStream pipe;
  private final boolean logIsDrivers =
      SparkEnv.get() == null || SparkEnv.get().executorId().equals(SparkSettings.DRIVER);
  private final byte[] buffer = new byte[64 << 10];
  private final ByteArrayOutputStream line = new ByteArrayOutputStream();
  private @Nullable Predicate<String> toDriver;
  private byte previous;

  /**
   * Gives lines to {@code toDriver}, which says whether it took them, and to the executor's log.
   */
  public WorkerOutput(Path path, Predicate<String> toDriver) throws IOException {
    // With no writer, as when the worker has just died, opening a pipe to read would never return.
    RandomAccessFile writer = new RandomAccessFile(path.toFile(), "rw");
    try (writer) {
      this.pipe = new FileInputStream(path.toFile());
    }
    this.toDriver = toDriver;
    DaemonThreads.start("python-output", this::readToEnd);
  }

  /** It polls, since {@link #end} could not know what a blocked read had just taken. */
  private void readToEnd() {
    try (pipe) {
      for (long pause = IDLE_NANOS; isOpen(); LockSupport.parkNanos(pause)) {
        pause = drain() ? BUSY_NANOS : Math.min(IDLE_NANOS, 2 * pause);
      }
      // A child of the worker may outlive the function.
      pipe.transferTo(System.err);
    } catch (IOException e) {
      LoggerFactory.getLogger(WorkerOutput.class).warn("Cannot read a Python worker's output.", e);
    }
  }

  private synchronized boolean isOpen() {
    return toDriver != null;
  }

  /** Passes on the whole lines that have been written so far. It never waits for more. */
  public void flush() {
    try {
      drain();
    } catch (IOException e) {
      // The reading thread has met the same error.
    }
  }

  /** Passes on all that has been written so far. What comes later goes only to the log. */
  public synchronized void end() {
    flush();
    if (line.size() > 0) {
      endLine();
    }
    toDriver = null;
  }

  /** Returns whether there was anything. */
  private synchronized boolean drain() throws IOException {
    int total = 0;
    while (toDriver != null && total < DRAIN_BYTES && pipe.available() > 0) {
      int count = pipe.read(buffer);
      for (int i = 0; i < count; i++) {
        accept(buffer[i]);
      }
      total += count;
    }
    return total > 0;
  }

  /** A progress bar ends its lines with a return alone. A long line is cut between characters. */
  private void accept(byte next) {
    if (next == '\r' ? line.size() > 0 : next == '\n' && (previous != '\r' || line.size() > 0)) {
      endLine();
    } else if (next != '\r' && next != '\n') {
      boolean continuesCharacter = (next & 0xC0) == 0x80;
      if (line.size() >= MAX_LINE_BYTES + (continuesCharacter ? 3 : 0)) {
        endLine();
      }
      line.write(next);
    }
    previous = next;
  }

  private void endLine() {
    boolean sent = toDriver != null && toDriver.test(line.toString(UTF_8));
    if (!(sent && logIsDrivers)) {
      line.write('\n');
      System.err.write(line.toByteArray(), 0, line.size());
    }
    line.reset();
  }
}
