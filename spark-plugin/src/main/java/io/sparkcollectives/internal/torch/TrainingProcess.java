package io.sparkcollectives.internal.torch;

import io.sparkcollectives.api.RankLostException;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.common.DaemonThreads;
import io.sparkcollectives.internal.common.Formatting;
import io.sparkcollectives.internal.protocol.RankFault;
import io.sparkcollectives.internal.python.PythonRank;
import io.sparkcollectives.internal.python.RequestDispatcher;
import io.sparkcollectives.internal.python.WorkerConnection;
import io.sparkcollectives.internal.python.WorkerListener;
import io.sparkcollectives.internal.python.WorkerMessage;
import io.sparkcollectives.internal.python.WorkerOutput;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;

/** One rank's training process, from its launch to its end. */
final class TrainingProcess implements AutoCloseable {
  /** What a launcher can be told. Python's {@code _torch/launcher.py} has the same numbers. */
  private static final int KILL = 0;

  private static final int DUMP_STACKS = 1;

  /** What a launcher says of the end of its process. */
  private enum ProcessEnd {
    LOST,
    WELL,
    NOT_STARTED
  }

  private static final Duration START = Duration.ofMinutes(2);
  private static final long LAUNCHER_SECONDS = 2;

  /** After the commit, Python may still close files, and torch its communicators. */
  private static final long EXIT_SECONDS = 10;

  private static final int TAIL_LINES = 8;
  private static final int TAIL_LINE_CHARS = 300;

  private final RankContext rank;
  private final List<WorkerConnection> connections = new CopyOnWriteArrayList<>();
  private final String name;
  private final WorkerConnection launcher;
  private final WorkerOutput output;
  private final TorchDataPlane plane;
  private final Deque<String> tail = new ArrayDeque<>();

  /** Completes with whether the process ended by itself, with status 0. */
  private final CompletableFuture<Boolean> ended = new CompletableFuture<>();

  private final CompletableFuture<?> launcherGone = new CompletableFuture<>();
  private volatile Optional<ProcessHandle> process = Optional.empty();
  private volatile String stall = "";

  /** Has a launcher that has just connected start the process. */
  TrainingProcess(
      RankContext rank,
      WorkerListener listener,
      SocketChannel launcherChannel,
      Placement placement,
      Predicate<String> toDriver)
      throws IOException {
    this.rank = rank;
    // The last attempt's error may reach the user as this rank threw it.
    this.name = "Rank " + placement.rank() + "'s training process ";
    this.launcher = open(launcherChannel);
    try {
      this.output =
          new WorkerOutput(listener.pipe(), line -> remember(line) && toDriver.test(line));
      RequestDispatcher.sendProtocol(launcher);
      launcher.write(WorkerMessage.ok(placement.toJson()));
    } catch (IOException | RuntimeException e) {
      launcher.close();
      throw e;
    }
    this.plane =
        new TorchDataPlane(
            rank.session().state(),
            rank.session().clock(),
            () -> {
              tell(KILL);
              launcherGone.join();
            });
    DaemonThreads.start("launcher-" + rank.communicator().rank(), this::followLauncher);
    rank.session().state().observe(plane);
  }

  private WorkerConnection open(SocketChannel channel) throws IOException {
    WorkerConnection connection = new WorkerConnection(channel);
    connections.add(connection);
    long pid = connection.read().next();
    if (connections.size() > 1) {
      process = PythonRank.descendant(pid);
    }
    return connection;
  }

  private boolean remember(String line) {
    synchronized (tail) {
      if (tail.size() == TAIL_LINES) {
        tail.remove();
      }
      return tail.add(Formatting.cut(line, TAIL_LINE_CHARS));
    }
  }

  /** Waits for the process's agent and its own code to connect, and returns what serves that. */
  RequestDispatcher accept(
      WorkerListener listener, List<? extends Shard> shards, byte[] outputSchema, String timeZone)
      throws IOException {
    WorkerConnection agent = open(awaitClient(listener));
    RequestDispatcher.sendProtocol(agent);
    DaemonThreads.start(
        "agent-" + rank.communicator().rank(),
        new AgentServer(agent, rank.session(), plane, this::onStalled));
    RequestDispatcher dispatcher =
        new RequestDispatcher(open(awaitClient(listener)), rank, timeZone);
    dispatcher.sendHandshake(shards, outputSchema);
    return dispatcher;
  }

  private SocketChannel awaitClient(WorkerListener listener) {
    return rank.load(
        () -> {
          try {
            return listener
                .await(rank, START, ended::isDone)
                .orElseThrow(() -> new RankLostException(name + "did not start.", null));
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
        });
  }

  /**
   * Serves the process until it emits a batch. When it has returned instead, this waits for the
   * commit before it lets the process go: rank 0's holds torch's store for all.
   */
  Optional<byte[]> serve(RequestDispatcher dispatcher) {
    boolean connected = true;
    try {
      Optional<byte[]> batch = dispatcher.serve();
      if (batch.isPresent()) {
        return batch;
      }
    } catch (RankLostException e) {
      // The launcher knows more. A script may also end well by os._exit.
      if (Thread.currentThread().isInterrupted() || !awaitEnd(LAUNCHER_SECONDS)) {
        throw e;
      }
      connected = false;
    } finally {
      output.flush();
    }
    rank.commit();
    if (connected) {
      dispatcher.release();
    }
    var unused = awaitEnd(EXIT_SECONDS);
    tell(KILL);
    return Optional.empty();
  }

  private boolean awaitEnd(long seconds) {
    return ended.copy().completeOnTimeout(false, seconds, TimeUnit.SECONDS).join();
  }

  private void onStalled(long nanos) {
    stall =
        ("did not answer for %s: it is frozen, or hangs while it holds the GIL. If it only needs"
                + " longer, raise spark.collectives.stallTimeout.")
            .formatted(Formatting.duration(nanos));
    tell(DUMP_STACKS);
    var unused = awaitEnd(LAUNCHER_SECONDS);
    lose(stall);
  }

  /** The launcher sends whether the process ended well, then how it ended and what it dumped. */
  private void followLauncher() {
    try {
      while (true) {
        WorkerMessage end = launcher.read();
        ProcessEnd kind = end.nextOf(List.of(ProcessEnd.values()));
        if (kind == ProcessEnd.NOT_STARTED) {
          rank.fail(new IllegalStateException(name + end.text()));
        } else if (kind == ProcessEnd.LOST) {
          String[] parts = end.text().split("\n", 2);
          lose((stall.isEmpty() ? parts[0] : stall) + (parts.length > 1 ? "\n" + parts[1] : ""));
        }
        ended.complete(kind == ProcessEnd.WELL);
      }
    } catch (RankLostException e) {
      if (!ended.isDone()) {
        lose("was lost with the Python worker that had started it.");
      }
      // A launcher that was killed has left it running.
      process.ifPresent(PythonRank::killWithChildren);
    } finally {
      ended.complete(false);
      launcherGone.complete(null);
    }
  }

  /** It changes nothing once the group has committed or failed. */
  private void lose(String how) {
    output.flush();
    String lines;
    synchronized (tail) {
      lines = tail.isEmpty() ? "" : "\nIts last output:\n  " + String.join("\n  ", tail);
    }
    RankLostException error = new RankLostException(name + how + lines, null);
    rank.session().state().fail(RankFault.Recoverability.LOST, error);
  }

  private synchronized void tell(int command) {
    try {
      launcher.write(WorkerMessage.ok(command));
    } catch (RankLostException e) {
      // The thread that follows the launcher has met the same.
    }
  }

  /** A launcher whose connection closes kills its process. */
  @Override
  public void close() {
    output.end();
    try {
      for (WorkerConnection connection : connections) {
        connection.close();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
