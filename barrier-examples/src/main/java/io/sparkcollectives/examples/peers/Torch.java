package io.sparkcollectives.examples.peers;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.examples.cli.Resources;
import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** torch.distributed, in a Python process beside this rank. Python does the timing. */
final class Torch implements Library {
  private static final long DEADLINE_SECONDS = 300;

  private final String backend;
  private final File store;
  private final Process process;
  private final PrintWriter requests;
  private final BufferedReader answers;
  private int count;

  /** The processes meet through a file in {@code directory}, which all must be able to reach. */
  Torch(Communicator comm, String python, String directory) throws IOException {
    backend = comm.backend() == Backend.NCCL ? "nccl" : "gloo";
    store = new File(directory, "torch-" + comm.broadcastObject(UUID.randomUUID().toString(), 0));
    String script = Resources.text(Torch.class, "torch_all_reduce.py");
    process =
        new ProcessBuilder(
                python,
                "-c",
                script,
                backend,
                store.getPath(),
                "" + comm.rank(),
                "" + comm.size(),
                "" + comm.device())
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start();
    requests = new PrintWriter(process.outputWriter(StandardCharsets.UTF_8), true);
    answers = process.inputReader(StandardCharsets.UTF_8);
  }

  @Override
  public String name() {
    return backend.equals("nccl") ? "torch with NCCL" : "torch with Gloo";
  }

  @Override
  public void prepare(int newCount) {
    count = newCount;
    time(1);
  }

  @Override
  public double time(int calls) {
    requests.println(count + " " + calls);
    // NCCL may print lines of its own.
    var answer =
        CompletableFuture.supplyAsync(
            () ->
                answers
                    .lines()
                    .filter(line -> line.startsWith("seconds "))
                    .findFirst()
                    .orElseThrow());
    try {
      return Double.parseDouble(
          answer.get(DEADLINE_SECONDS, TimeUnit.SECONDS).substring("seconds ".length()));
    } catch (ExecutionException | InterruptedException | TimeoutException e) {
      throw new IllegalStateException(
          "torch gave no answer. See the executor's log. On several hosts, --shared-dir must be a"
              + " directory that all share.",
          e);
    }
  }

  @Override
  public void close() {
    process.destroyForcibly();
    var unused = store.delete();
  }
}
