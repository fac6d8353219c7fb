package io.sparkcollectives.group;

import io.sparkcollectives.api.CollectiveException;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.Predicate;

/**
 * Looks after all ranks of one process, on two threads that never call CUDA. One sends heartbeats,
 * and may wait for the driver. The other enforces deadlines, and waits for nothing.
 */
public final class Watchdog implements AutoCloseable {
  private static final long CHECK_NANOS = TimeUnit.MILLISECONDS.toNanos(20);
  private static final long IDLE_NANOS = TimeUnit.MILLISECONDS.toNanos(400);
  private static final long DRAIN_NANOS = TimeUnit.SECONDS.toNanos(3);
  private static final long LAST_ABORT_NANOS = TimeUnit.SECONDS.toNanos(2);

  /** The way to the coordinator. */
  @FunctionalInterface
  public interface Channel {
    /** Returns one directive for each report. A message that fails is simply sent again. */
    List<Directive> exchange(List<Report> reports) throws Exception;
  }

  private final Channel channel;
  private final Consumer<Throwable> onError;
  private final Ticks clock = new Ticks(System::nanoTime);
  private final List<Supervisor> ranks = new CopyOnWriteArrayList<>();
  private final Signal news = new Signal();
  private final Signal arrivals = new Signal();
  private volatile long newsAt;
  private volatile boolean closed;
  private Usage usageOfEnded = Usage.NONE;

  /** Starts the threads. {@code onError} hears of errors that they outlive. */
  public Watchdog(Channel channel, Consumer<Throwable> onError) {
    this.channel = channel;
    this.onError = onError;
    Threads.start("heartbeat", () -> repeat(news, this::beat));
    Threads.start("watchdog", () -> repeat(arrivals, this::check));
  }

  Ticks clock() {
    return clock;
  }

  void watch(Supervisor rank) {
    ranks.add(rank);
    arrivals.raise();
    reportNow();
  }

  synchronized void forget(Supervisor rank) {
    if (ranks.remove(rank)) {
      usageOfEnded = usageOfEnded.plus(rank.member.usage());
    }
  }

  /** Returns what all ranks of this process have done so far. */
  public synchronized Usage usage() {
    return ranks.stream().map(rank -> rank.member.usage()).reduce(usageOfEnded, Usage::plus);
  }

  void reportNow() {
    newsAt = System.nanoTime();
    news.raise();
  }

  private void repeat(Signal wakeUp, Callable<Long> round) {
    boolean failing = false;
    while (!closed) {
      long seen = wakeUp.version();
      long pause = CHECK_NANOS;
      try {
        pause = round.call();
        failing = false;
      } catch (Throwable e) {
        if (!failing) {
          onError.accept(e);
        }
        failing = true;
      }
      wakeUp.await(seen, pause);
    }
  }

  private long check() {
    ranks.forEach(Supervisor::check);
    return ranks.isEmpty() ? IDLE_NANOS : CHECK_NANOS;
  }

  private long beat() throws Exception {
    List<Supervisor> open = ranks.stream().filter(rank -> !rank.member.isDecided()).toList();
    if (open.isEmpty()) {
      return IDLE_NANOS;
    }
    List<Directive> answers =
        channel.exchange(open.stream().map(rank -> rank.member.report()).toList());
    long pause = Long.MAX_VALUE;
    for (int i = 0; i < open.size(); i++) {
      Supervisor rank = open.get(i);
      rank.member.obey(answers.get(i));
      pause = Math.min(pause, rank.charter.heartbeatNanos());
      if (rank.member.isExpectant()) {
        pause = Math.min(pause, rank.charter.askNanos(System.nanoTime() - newsAt));
      }
    }
    return pause;
  }

  /** Lets pending transfers drain for 3 s, then aborts what is left and waits 2 s for that. */
  @Override
  public void close() {
    awaitAll(member -> member.unfinished() == 0 || member.isTroubled(), DRAIN_NANOS);
    for (Supervisor rank : ranks) {
      rank.member.fail(Fault.Kind.LOST, new CollectiveException("Its executor is shutting down."));
      rank.member.abort();
    }
    awaitAll(Member::isTransportGone, LAST_ABORT_NANOS);
    closed = true;
    news.raise();
    arrivals.raise();
  }

  private void awaitAll(Predicate<Member> condition, long maxNanos) {
    long began = System.nanoTime();
    while (!ranks.stream().allMatch(rank -> condition.test(rank.member))
        && System.nanoTime() - began < maxNanos
        && !Thread.currentThread().isInterrupted()) {
      LockSupport.parkNanos(CHECK_NANOS);
    }
  }
}
