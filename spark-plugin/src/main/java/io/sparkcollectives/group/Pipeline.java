package io.sparkcollectives.group;

import io.sparkcollectives.transport.Transport;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The transfers on one transport, in order. One thread at a time drives it. The queues have a lock
 * of their own, which is never held during a call to the transport, so reports never wait for CUDA.
 */
final class Pipeline {
  private final Transport transport;
  private final Meter meter;
  private final ReentrantLock driving = new ReentrantLock();
  private final Deque<Transfer> waiting = new ArrayDeque<>();
  private final Deque<Transfer> started = new ArrayDeque<>();
  private long retired;
  private volatile Transport.Progress progress = new Transport.Progress(0, false, 0);
  private volatile int length;
  private volatile boolean stopped;

  Pipeline(Transport transport, Meter meter) {
    this.transport = transport;
    this.meter = meter;
  }

  synchronized void add(Transfer transfer) {
    waiting.add(transfer);
    length++;
  }

  int length() {
    return length;
  }

  synchronized List<Transfer> unfinished() {
    return Stream.concat(started.stream(), waiting.stream()).toList();
  }

  Transport.Progress progress() {
    return progress;
  }

  /** Returns whether the oldest transfer was last seen queueing behind the user's kernels. */
  boolean isBehindOwnStream() {
    return length > 0 && !progress.arrived();
  }

  /** Returns false at once if there is nothing to do, or another thread is doing it. */
  boolean advance(long maxWaitNanos) {
    if (length == 0 || stopped || !driving.tryLock()) {
      return false;
    }
    try {
      startWaiting();
      if (length > 0 && !stopped) {
        progress = transport.poll(maxWaitNanos);
      }
      // An aborted kernel ends too, with garbage. The mark is set before the abort, and read here
      // after the end.
      while (retired < progress.finished() && !stopped) {
        retireOldest();
      }
      return true;
    } catch (RuntimeException | Error e) {
      // Another thread must not drive on, past the operation that failed.
      stop();
      throw e;
    } finally {
      driving.unlock();
    }
  }

  private void startWaiting() {
    for (Transfer next = takeStartable(); next != null; next = takeStartable()) {
      transport.start(next.operations());
    }
  }

  private synchronized @Nullable Transfer takeStartable() {
    // All ranks must start the same operations in the same order, so nothing overtakes a sequel.
    if (stopped || waiting.isEmpty() || (!started.isEmpty() && started.getLast().hasSequel())) {
      return null;
    }
    started.add(waiting.remove());
    return started.getLast();
  }

  private void retireOldest() {
    Transfer oldest;
    synchronized (this) {
      oldest = started.element();
    }
    retired++;
    meter.count(oldest);
    if (oldest.hasSequel()) {
      oldest.planSequel();
      transport.start(oldest.operations());
      return;
    }
    oldest.deliver();
    synchronized (this) {
      oldest.markSucceeded();
      started.remove();
      length--;
    }
  }

  /** Accepts no more results. */
  void stop() {
    stopped = true;
  }

  /** Ends the transport and lets go of all memory. It may never return. */
  void abort(boolean committed) {
    stop();
    if (committed) {
      transport.finish();
    } else {
      transport.abort();
    }
    driving.lock();
    try {
      unfinished().forEach(Transfer::release);
    } finally {
      driving.unlock();
    }
  }
}
