package io.sparkcollectives.internal.sql.rdd;

import io.sparkcollectives.internal.common.DaemonThreads;
import java.time.Duration;
import java.util.Iterator;
import java.util.NoSuchElementException;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.FetchFailedException;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** Reads a shuffle's batches on a thread of its own, ahead of a task. */
final class ReadAhead implements Iterator<byte[]> {
  private static final Duration STOP_WAIT = Duration.ofSeconds(10);
  private static final Object END = new Object();

  /** All readers of an executor together, beside the little that each may always hold. */
  private static final long MAX_BYTES = Runtime.getRuntime().maxMemory() / 8;

  private static final long LEAST_BYTES = 1 << 20;
  private static final Object ROOM = new Object();
  private static long heldByAll;

  private final TaskContext task;
  private long held;
  private volatile boolean stopped;

  /** Batches, and then {@link #END} or what the source threw. */
  private final BlockingQueue<Object> ready = new LinkedBlockingQueue<>();

  private final Thread reader;
  private @Nullable Object head;

  /** Stops when the task ends, before the source is cleaned up if that was made first. */
  ReadAhead(Iterator<byte[]> source, TaskContext task) {
    this.task = task;
    this.reader = DaemonThreads.start("shuffle-reader", () -> read(source));
    TaskCompletionListener stop = unused -> stop();
    task.addTaskCompletionListener(stop);
  }

  private void read(Iterator<byte[]> source) {
    try {
      while (source.hasNext()) {
        byte[] batch = source.next();
        reserve(batch.length);
        ready.add(batch);
      }
      ready.add(END);
    } catch (Throwable e) {
      ready.add(e);
    }
  }

  private void reserve(long bytes) throws InterruptedException {
    synchronized (ROOM) {
      while (held >= LEAST_BYTES && heldByAll + bytes > MAX_BYTES) {
        ROOM.wait();
      }
      if (stopped) {
        throw new InterruptedException();
      }
      count(bytes);
    }
  }

  private void release(long bytes) {
    synchronized (ROOM) {
      count(-Math.min(held, bytes));
      ROOM.notifyAll();
    }
  }

  private void count(long bytes) {
    held += bytes;
    heldByAll += bytes;
  }

  @Override
  public boolean hasNext() {
    try {
      head = head == null ? ready.take() : head;
    } catch (InterruptedException e) {
      Platform.throwException(e);
    }
    if (head instanceof FetchFailedException lost) {
      // The exception does this itself only on a task's thread.
      task.setFetchFailed(lost);
    }
    if (head instanceof Throwable error) {
      Platform.throwException(error);
    }
    return head instanceof byte[];
  }

  @Override
  public byte[] next() {
    if (!hasNext() || !(head instanceof byte[] batch)) {
      throw new NoSuchElementException();
    }
    head = null;
    release(batch.length);
    return batch;
  }

  private void stop() {
    boolean interrupted = Thread.interrupted();
    stopped = true;
    release(Long.MAX_VALUE);
    reader.interrupt();
    try {
      reader.join(STOP_WAIT.toMillis());
    } catch (InterruptedException e) {
      interrupted = true;
    }
    if (reader.isAlive()) {
      LoggerFactory.getLogger(ReadAhead.class).warn("A reader of a shuffle outlives its task.");
    }
    ready.clear();
    head = END;
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }
}
