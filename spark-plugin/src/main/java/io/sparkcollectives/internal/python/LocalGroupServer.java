package io.sparkcollectives.internal.python;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.sparkcollectives.api.LocalFunction;
import io.sparkcollectives.api.PythonRankException;
import io.sparkcollectives.api.RankLostException;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.common.DaemonThreads;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;

/**
 * Serves a local group to the threads of the Python process that started this one. It prints a line
 * with connection info for each rank, and then the outcome.
 */
public final class LocalGroupServer {
  private static final Duration TIMEOUT = Duration.ofMinutes(1);

  private LocalGroupServer() {}

  /** Serves one rank, and gives {@code announce} what Python needs in order to connect to it. */
  public interface RankServer {
    void serve(RankContext rank, Consumer<String> announce) throws IOException;
  }

  /** Serves each rank to a thread of Python's. */
  public static void serve(Consumer<LocalFunction<Boolean>> group) {
    serve(group, LocalGroupServer::serveThread);
  }

  /** Has {@code group} run {@code server} on each of its ranks, and then ends this process. */
  public static void serve(Consumer<LocalFunction<Boolean>> group, RankServer server) {
    PrintStream lines = new PrintStream(new FileOutputStream(FileDescriptor.out), true, UTF_8);
    System.setOut(System.err);
    DaemonThreads.start("parent", LocalGroupServer::haltWithParent);
    try {
      group.accept(
          comm -> {
            server.serve(RankContext.of(comm), info -> lines.println("rank " + info));
            return true;
          });
      lines.println("end " + ReplyStatus.OK + " " + HandleTable.NONE);
    } catch (RuntimeException | Error e) {
      long rank = e instanceof PythonRankException raised ? raised.rank() : HandleTable.NONE;
      lines.println("end " + ReplyStatus.of(e) + " " + rank + "\n" + ReplyStatus.describe(e));
    }
    Runtime.getRuntime().halt(0);
  }

  private static void haltWithParent() {
    try {
      System.in.transferTo(OutputStream.nullOutputStream());
    } catch (IOException e) {
      // That too means that the parent is gone.
    }
    Runtime.getRuntime().halt(1);
  }

  private static void serveThread(RankContext rank, Consumer<String> announce) throws IOException {
    try (WorkerConnection connection = new WorkerConnection(accept(rank, announce))) {
      var unusedProcess = connection.read();
      RequestDispatcher dispatcher = new RequestDispatcher(connection, rank, "UTC");
      dispatcher.sendHandshake(List.of(), new byte[0]);
      var unusedRows = dispatcher.serve();
      dispatcher.release();
    }
  }

  private static SocketChannel accept(RankContext rank, Consumer<String> announce)
      throws IOException {
    try (WorkerListener listener = new WorkerListener()) {
      announce.accept(listener.connectionInfo());
      return listener
          .await(rank, TIMEOUT, () -> false)
          .orElseThrow(() -> new RankLostException("Its Python thread did not connect.", null));
    }
  }
}
