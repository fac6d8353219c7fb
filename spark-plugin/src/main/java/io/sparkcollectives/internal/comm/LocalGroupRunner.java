package io.sparkcollectives.internal.comm;

import io.sparkcollectives.api.CollectiveException;
import io.sparkcollectives.api.LocalFunction;
import io.sparkcollectives.internal.common.DaemonThreads;
import io.sparkcollectives.internal.common.PauseAwareClock;
import io.sparkcollectives.internal.coordinator.Coordinator;
import io.sparkcollectives.internal.coordinator.CoordinatorListener;
import io.sparkcollectives.internal.memory.Device;
import io.sparkcollectives.internal.protocol.FailureCause;
import io.sparkcollectives.internal.protocol.FailureConfig;
import io.sparkcollectives.internal.protocol.GroupId;
import io.sparkcollectives.internal.protocol.GroupSpec;
import io.sparkcollectives.internal.protocol.RankFault;
import io.sparkcollectives.internal.protocol.RankLocation;
import io.sparkcollectives.internal.session.RankSession;
import io.sparkcollectives.internal.session.TaskEnvironment;
import io.sparkcollectives.internal.session.Watchdog;
import io.sparkcollectives.internal.transport.Transport;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs a group as threads of this process, under the same protocol as a Spark stage. */
public final class LocalGroupRunner {
  /** Each rank has a thread, a selector and a few sockets. */
  private static final int MAX_RANKS = 1024;

  private static final Logger LOG = LoggerFactory.getLogger(LocalGroupRunner.class);

  private final GroupSpec spec;
  private final Transport.Factory transports;
  private final IntFunction<Device> devices;
  private final ObjectCodec codec;
  private final CompletableFuture<FailureCause> failure = new CompletableFuture<>();
  private final Map<Integer, Throwable> thrown = new ConcurrentHashMap<>();
  private final Coordinator coordinator =
      new Coordinator(new PauseAwareClock(System::nanoTime), new FailureListener());
  private volatile int failedRank = -1;
  private volatile boolean cancelled;
  private volatile boolean givenUp;

  public LocalGroupRunner(
      int size,
      FailureConfig failureConfig,
      Transport.Factory transports,
      IntFunction<Device> devices,
      ObjectCodec codec) {
    if (size < 1 || size > MAX_RANKS) {
      throw new IllegalArgumentException(
          "A local group has from 1 to %d ranks, not %d.".formatted(MAX_RANKS, size));
    }
    this.spec = new GroupSpec(new GroupId(0, 0), size, failureConfig);
    this.transports = transports;
    this.devices = devices;
    this.codec = codec;
  }

  /** Returns each rank's value, or throws the first cause of the group's failure. Call it once. */
  public <T> List<T> run(LocalFunction<T> function) {
    List<@Nullable T> values = new ArrayList<>(Collections.nCopies(spec.size(), null));
    CountDownLatch running = new CountDownLatch(spec.size());
    try (Watchdog watchdog =
        new Watchdog(
            heartbeats -> heartbeats.stream().map(coordinator::onHeartbeat).toList(),
            error -> LOG.error("The watchdog of a local group met an error.", error))) {
      for (int i = 0; i < spec.size(); i++) {
        int rank = i;
        DaemonThreads.start(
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
    RankLocation location = new RankLocation("local", "localhost");
    RankSession session =
        new RankSession(spec, number, location, new ThreadEnvironment(), watchdog);
    List<String> hosts = Collections.nCopies(spec.size(), location.host());
    TransferRunner runner = new TransferRunner(session, transports);
    RankContextImpl rank = new RankContextImpl(runner, devices.apply(number), hosts, codec);
    try {
      runner.join();
      T value = function.call(rank.communicator());
      rank.commit();
      return value;
    } catch (Throwable e) {
      session.fail(e);
      return null;
    } finally {
      rank.end();
      session.error().ifPresent(error -> thrown.put(number, error));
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
    FailureCause cause = failure.getNow(null);
    if (cause == null) {
      return thrown.values().iterator().next();
    }
    return thrown.getOrDefault(failedRank, cause.toException());
  }

  private final class ThreadEnvironment implements TaskEnvironment {
    @Override
    public Optional<String> cancellation() {
      return cancelled ? Optional.of("The thread that ran it was interrupted.") : Optional.empty();
    }

    @Override
    public boolean isRetryable(Throwable error, boolean whileLoading) {
      return false;
    }

    @Override
    public void killExecutor(String reason) {
      LOG.error("Leaving a thread behind: {}.", reason);
      givenUp = true;
    }
  }

  private final class FailureListener extends CoordinatorListener {
    @Override
    public void failed(
        GroupId group, FailureCause cause, @Nullable RankFault fault, String flightTable) {
      super.failed(group, cause, fault, flightTable);
      failedRank = fault == null ? -1 : fault.rank();
      failure.complete(cause);
    }
  }
}
