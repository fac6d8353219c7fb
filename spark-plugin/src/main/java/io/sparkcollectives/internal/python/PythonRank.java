package io.sparkcollectives.internal.python;

import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.conf.Settings;
import io.sparkcollectives.internal.shard.RankShard;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Optional;
import org.apache.spark.TaskContext;
import org.apache.spark.api.python.PythonFunction;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.TaskCompletionListener;

/** A task's rank whose code is a Python function. Its batches are what the function emits. */
public final class PythonRank implements Iterator<InputBatch> {
  private final RankContext rank;
  private final ArrowRowCodec output;
  private final SparkPythonWorker worker;
  private final WorkerConnection connection;
  private final RequestDispatcher dispatcher;
  private final Optional<WorkerOutput> printed;
  private Optional<ProcessHandle> running = Optional.empty();
  private Optional<InputBatch> emitted = Optional.empty();
  private boolean returned;

  /**
   * Checks, on the driver, that Python could return rows of a schema.
   *
   * @throws IllegalArgumentException if Arrow has no such types
   */
  public static void checkOutput(StructType schema, String timeZone) {
    var unused = new ArrowRowCodec(schema, timeZone);
  }

  /** Starts the function in a worker, which is killed if the task ends before it has returned. */
  public static Iterator<InputBatch> start(
      RankContext rank,
      List<RankShard> shards,
      PythonFunction function,
      StructType schema,
      String timeZone,
      Settings settings)
      throws IOException {
    boolean showsOutput = settings.showsOutputOf(rank.communicator().rank());
    PythonRank python = new PythonRank(rank, function, schema, timeZone, showsOutput);
    TaskCompletionListener closer = task -> python.close();
    TaskContext.get().addTaskCompletionListener(closer);
    python.handshake(shards);
    return python;
  }

  private PythonRank(
      RankContext rank,
      PythonFunction function,
      StructType schema,
      String timeZone,
      boolean showsOutput)
      throws IOException {
    this.rank = rank;
    this.output = new ArrowRowCodec(schema, timeZone);
    try (WorkerListener listener = new WorkerListener()) {
      String info = listener.connectionInfo();
      this.worker =
          new SparkPythonWorker(
              function, showsOutput ? List.of(info, listener.pipe().toString()) : List.of(info));
      this.connection = new WorkerConnection(worker.accept(listener, rank));
      this.printed =
          showsOutput
              ? Optional.of(new WorkerOutput(listener.pipe(), rank::offerOutput))
              : Optional.empty();
    }
    this.dispatcher = new RequestDispatcher(connection, rank, timeZone);
  }

  /**
   * What the function printed before it returned or raised must be there for the last heartbeat.
   */
  private Optional<byte[]> serve() {
    Optional<byte[]> batch = Optional.empty();
    try {
      batch = dispatcher.serve();
      return batch;
    } finally {
      if (batch.isEmpty()) {
        printed.ifPresent(WorkerOutput::end);
      }
    }
  }

  private void handshake(List<RankShard> shards) {
    // This thread may be deep in a call when the worker dies, and would not notice.

    worker.onFailure(error -> rank.fail(connection.disconnected(error)));
    running = descendant(connection.read().next());
    dispatcher.sendHandshake(shards, output.schemaMessage());
  }

  /** A worker that is wrapped in a container of its own has a number that means nothing here. */
  public static Optional<ProcessHandle> descendant(long pid) {
    return ProcessHandle.of(pid).filter(PythonRank::isDescendant);
  }

  public static void killWithChildren(ProcessHandle process) {
    List<ProcessHandle> children = process.descendants().toList();
    process.destroyForcibly();
    children.forEach(ProcessHandle::destroyForcibly);
  }

  private static boolean isDescendant(ProcessHandle process) {
    return process
        .parent()
        .filter(parent -> parent.equals(ProcessHandle.current()) || isDescendant(parent))
        .isPresent();
  }

  @Override
  public boolean hasNext() {
    while (emitted.isEmpty() && !returned) {
      Optional<byte[]> batch = serve();
      if (batch.isPresent()) {
        emitted = batch.map(output::decode);
      } else {
        // If the function swallowed a failure, the transport may still touch the worker's memory.
        rank.checkAlive();
        returned = true;
        // Once it is dismissed, Spark may give the worker to another task.
        running = Optional.empty();
        dispatcher.release();
        worker.awaitEnd(rank);
      }
    }
    return emitted.isPresent();
  }

  @Override
  public InputBatch next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    InputBatch batch = emitted.orElseThrow();
    emitted = Optional.empty();
    return batch;
  }

  private void close() {
    printed.ifPresent(WorkerOutput::end);
    running.ifPresent(PythonRank::killWithChildren);
    try {
      connection.close();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
