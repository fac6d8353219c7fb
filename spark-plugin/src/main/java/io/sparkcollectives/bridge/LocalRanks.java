package io.sparkcollectives.bridge;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.LocalFunction;
import io.sparkcollectives.group.RankLostException;
import io.sparkcollectives.group.Threads;
import io.sparkcollectives.rank.RankContext;
import io.sparkcollectives.rank.RankHandle;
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
 * with an invitation for each rank, and then the outcome.
 */
public final class LocalRanks {
  private static final Duration PATIENCE = Duration.ofMinutes(1);

  private LocalRanks() {}

  /** Has {@code group} run a function on each of its ranks, and then ends this process. */
  public static void serve(Consumer<LocalFunction<Boolean>> group) {
    PrintStream lines = new PrintStream(new FileOutputStream(FileDescriptor.out), true, UTF_8);
    System.setOut(System.err);
    Threads.start("parent", LocalRanks::haltWithParent);
    try {
      group.accept(comm -> runRank(comm, lines));
      lines.println("end " + Status.OK + " " + Handles.NONE);
    } catch (RuntimeException | Error e) {
      long rank = e instanceof PythonRankException raised ? raised.rank() : Handles.NONE;
      lines.println("end " + Status.of(e) + " " + rank + "\n" + Status.describe(e));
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

  private static boolean runRank(Communicator comm, PrintStream lines) throws IOException {
    RankContext rank = new RankHandle(comm).context();
    try (Wire wire = new Wire(admit(rank, lines))) {
      var unusedProcess = wire.read();
      Session session = new Session(wire, rank, "UTC");
      session.welcome(List.of(), new byte[0]);
      var unusedRows = session.serve();
      session.dismiss();
      return true;
    }
  }

  private static SocketChannel admit(RankContext rank, PrintStream lines) throws IOException {
    try (Doorway doorway = new Doorway()) {
      lines.println("rank " + doorway.invitation());
      return doorway
          .await(rank, PATIENCE, () -> false)
          .orElseThrow(() -> new RankLostException("Its Python thread did not connect.", null));
    }
  }
}
