package io.sparkcollectives.internal.torch;

import io.sparkcollectives.api.RankLostException;
import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.conf.Settings;
import io.sparkcollectives.internal.executor.LentResources;
import io.sparkcollectives.internal.python.ArrowRowCodec;
import io.sparkcollectives.internal.python.RequestDispatcher;
import io.sparkcollectives.internal.python.SparkPythonWorker;
import io.sparkcollectives.internal.python.WorkerListener;
import io.sparkcollectives.internal.shard.RankShard;
import java.io.IOException;
import java.net.Socket;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.spark.TaskContext;
import org.apache.spark.api.python.PythonFunction;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.TaskCompletionListener;

/** A rank whose code runs in a training process. */
public final class TrainingRank {
  /** By this first record Python's {@code run_task} knows that its worker is a launcher. */
  private static final String LAUNCH = "launch";

  private TrainingRank() {}

  /** Starts the process from one of Spark's Python workers, and returns what it emits. */
  public static Iterator<InputBatch> start(
      RankContext rank,
      List<RankShard> shards,
      PythonFunction launcher,
      StructType schema,
      String timeZone,
      Settings settings)
      throws IOException {
    TaskContext task = TaskContext.get();
    Socket reservation = new Socket();
    closeWith(task, reservation);
    List<String> gpus = LentResources.gpus(task, rank.communicator().localRank());
    Placement placement =
        Placement.agree(rank, shards, reservation, gpus, LentResources.variables(settings));
    rank.session().state().setGpu(String.join(",", gpus));
    boolean showsOutput = settings.showsOutputOf(placement.rank());
    ArrowRowCodec output = new ArrowRowCodec(schema, timeZone);
    try (WorkerListener listener = new WorkerListener()) {
      SparkPythonWorker worker =
          new SparkPythonWorker(
              launcher, List.of(LAUNCH, listener.connectionInfo(), listener.pipe().toString()));
      TrainingProcess process =
          new TrainingProcess(
              rank,
              listener,
              worker.accept(listener, rank),
              placement,
              line -> showsOutput && rank.offerOutput(line));
      closeWith(task, process);
      RequestDispatcher dispatcher =
          process.accept(listener, shards, output.schemaMessage(), timeZone);
      Supplier<Optional<byte[]>> next =
          () -> {
            Optional<byte[]> batch = process.serve(dispatcher);
            if (batch.isEmpty()) {
              worker.awaitEnd(rank);
            }
            return batch;
          };
      return Stream.generate(next)
          .takeWhile(Optional::isPresent)
          .map(batch -> output.decode(batch.orElseThrow()))
          .iterator();
    }
  }

  private static void closeWith(TaskContext task, AutoCloseable resource) {
    TaskCompletionListener closer =
        unused -> {
          try {
            resource.close();
          } catch (Exception e) {
            throw new IllegalStateException(e);
          }
        };
    task.addTaskCompletionListener(closer);
  }

  /** Serves a process that the Python driver starts, once {@code announce} has told it where. */
  public static void runLocally(RankContext rank, Consumer<String> announce) throws IOException {
    try (Socket reservation = new Socket();
        WorkerListener listener = new WorkerListener()) {
      Placement placement = Placement.agree(rank, List.of(), reservation, List.of(), Map.of());
      announce.accept(listener.connectionInfo());
      SocketChannel launcher =
          listener
              .await(rank, Duration.ofMinutes(1), () -> false)
              .orElseThrow(() -> new RankLostException("Its launcher did not connect.", null));
      String prefix = "[rank " + placement.rank() + "] ";
      try (TrainingProcess process =
          new TrainingProcess(rank, listener, launcher, placement, line -> show(prefix + line))) {
        try {
          var unusedRows = process.serve(process.accept(listener, List.of(), new byte[0], "UTC"));
        } catch (RuntimeException e) {
          // The process must last until the verdict, or its peers would see only its loss.
          rank.fail(e);
          rank.session().awaitVerdict();
          throw e;
        }
      }
    }
  }

  private static boolean show(String line) {
    System.err.println(line);
    return true;
  }
}
