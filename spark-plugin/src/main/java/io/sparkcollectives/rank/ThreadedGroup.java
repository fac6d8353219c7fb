package io.sparkcollectives.rank;

import io.sparkcollectives.api.CollectiveException;
import io.sparkcollectives.api.LocalFunction;
import io.sparkcollectives.group.Charter;
import io.sparkcollectives.group.Coordinator;
import io.sparkcollectives.group.Fault;
import io.sparkcollectives.group.GroupId;
import io.sparkcollectives.group.Host;
import io.sparkcollectives.group.Identity;
import io.sparkcollectives.group.Limits;
import io.sparkcollectives.group.Participant;
import io.sparkcollectives.group.Threads;
import io.sparkcollectives.group.Ticks;
import io.sparkcollectives.group.Verdict;
import io.sparkcollectives.group.Watchdog;
import io.sparkcollectives.memory.HostDevice;
import io.sparkcollectives.transport.Transport;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs a group as threads of this process, under the same protocol as a Spark stage. */
public final class ThreadedGroup {
  /** Each rank has a thread, a selector and a few sockets. */
  private static final int MAX_RANKS = 1024;

  private static final Logger LOG = LoggerFactory.getLogger(ThreadedGroup.class);

  private final Charter charter;
  private final Transport.Factory transports;
  private final ObjectCodec codec;
  private final CompletableFuture<Verdict> failure = new CompletableFuture<>();
  private final Map<Integer, Throwable> thrown = new ConcurrentHashMap<>();
  private final Coordinator coordinator = new Coordinator(new Ticks(System::nanoTime), new Log());
  private volatile int culprit = -1;
  private volatile boolean cancelled;
  private volatile boolean givenUp;

  public ThreadedGroup(int size, Limits limits, Transport.Factory transports, ObjectCodec codec) {
    if (size < 1 || size > MAX_RANKS) {
      throw new IllegalArgumentException(
          "A local group has from 1 to %d ranks, not %d.".formatted(MAX_RANKS, size));
    }
    this.charter = new Charter(new GroupId(0, 0), size, limits);
    this.transports = transports;
    this.codec = codec;
  }

  /** Returns each rank's value, or throws the first cause of the group's failure. Call it once. */
  public <T> List<T> run(LocalFunction<T> function) {
    List<@Nullable T> values = new ArrayList<>(Collections.nCopies(charter.size(), null));
    CountDownLatch running = new CountDownLatch(charter.size());
    try (Watchdog watchdog =
        new Watchdog(
            reports -> reports.stream().map(coordinator::hear).toList(),
            error -> LOG.error("The watchdog of a local group met an error.", error))) {
      for (int i = 0; i < charter.size(); i++) {
        int rank = i;
        Threads.start(
            "rank-" + rank,
            () -> {
              try {
                values.set(rank, runRank(rank, function, watchdog));
              } finally {
                running.countDown();
              }
            });
      }
      coordinateUntil(running);
    }
    if (thrown.isEmpty() && !failure.isDone()) {
      return Collections.unmodifiableList(values);
    }
    Throwable cause = firstCause();
    if (cause instanceof Error error) {
      throw error;
    }
    throw cause instanceof RuntimeException unchecked
        ? unchecked
        : new CollectiveException("A rank failed: " + cause, cause);
  }

  private <T> @Nullable T runRank(int number, LocalFunction<T> function, Watchdog watchdog) {
    Identity identity = new Identity("local", "localhost");
    Participant participant =
        new Participant(charter, number, identity, transports, new ThreadHost(), watchdog);
    List<String> hosts = Collections.nCopies(charter.size(), identity.host());
    Rank rank = new Rank(participant, new HostDevice(), hosts, codec);
    try {
      participant.form();
      T value = function.call(rank.communicator());
      rank.commit();
      return value;
    } catch (Throwable e) {
      participant.fail(e);
      return null;
    } finally {
      rank.end();
      participant.error().ifPresent(error -> thrown.put(number, error));
    }
  }

  private void coordinateUntil(CountDownLatch running) {
    for (boolean ended = false; !ended && !givenUp; coordinator.tick()) {
      try {
        ended = running.await(Coordinator.TICK_MILLIS, TimeUnit.MILLISECONDS);
      } catch (InterruptedException e) {
        cancelled = true;
      }
    }
    if (cancelled) {
      Thread.currentThread().interrupt();
    }
  }

  /** Returns the very exception that a rank threw, if that is what the verdict is about. */
  private Throwable firstCause() {
    Verdict verdict = failure.getNow(null);
    if (verdict == null) {
      return thrown.values().iterator().next();
    }
    return thrown.getOrDefault(culprit, verdict.toException());
  }

  private final class ThreadHost implements Host {
    @Override
    public Optional<String> cancellation() {
      return cancelled ? Optional.of("The thread that ran it was interrupted.") : Optional.empty();
    }

    @Override
    public boolean isWorthRetrying(Throwable error, boolean whileLoading) {
      return false;
    }

    @Override
    public void condemn(String reason) {
      LOG.error("Leaving a thread behind: {}.", reason);
      givenUp = true;
    }
  }

  private final class Log extends LoggingListener {
    @Override
    public void failed(GroupId group, Verdict verdict, @Nullable Fault fault, String flightTable) {
      super.failed(group, verdict, fault, flightTable);
      culprit = fault == null ? -1 : fault.rank();
      failure.complete(verdict);
    }
  }
}
