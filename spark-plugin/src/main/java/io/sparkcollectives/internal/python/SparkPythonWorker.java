package io.sparkcollectives.internal.python;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.sparkcollectives.api.PythonRankException;
import io.sparkcollectives.api.RankLostException;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.common.DaemonThreads;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import org.apache.spark.SparkFiles;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskContext$;
import org.apache.spark.api.python.PythonException;
import org.apache.spark.api.python.PythonFunction;
import org.apache.spark.api.python.PythonRunner;
import scala.Option;
import scala.collection.JavaConverters;

/**
 * One of Spark's own Python workers, so that the user's interpreter, files, broadcasts and
 * accumulators work as in any task. Spark's channel to it carries only how to connect.
 */
public final class SparkPythonWorker {
  /** Spark gives a worker's process less than this to start. The rest is for importing NumPy. */
  private static final Duration TIMEOUT = Duration.ofMinutes(2);

  private static final Pattern SESSION_TAG = Pattern.compile("spark-session-([0-9a-f-]{36})");

  private final CompletableFuture<Boolean> end = new CompletableFuture<>();

  public SparkPythonWorker(PythonFunction function, List<String> records) {
    TaskContext task = TaskContext.get();
    scala.collection.Iterator<byte[]> output = start(function, records, task);
    // Spark talks to its worker only while someone waits for the output, of which there is none.
    DaemonThreads.start(
        "python-" + task.partitionId(),
        () -> {
          try {
            TaskContext$.MODULE$.setTaskContext(task);
            end.complete(output.hasNext());
          } catch (Throwable e) {
            end.completeExceptionally(e);
          }
        });
  }

  @SuppressWarnings("deprecation") // JavaConverters is what Scala 2.12 and 2.13 share.
  private static scala.collection.Iterator<byte[]> start(
      PythonFunction function, List<String> records, TaskContext task) {
    try {
      return PythonRunner.apply(function, sessionWithFiles(task))
          .compute(
              JavaConverters.asScalaIterator(
                  records.stream().map(text -> text.getBytes(UTF_8)).iterator()),
              task.partitionId(),
              task);
    } catch (Exception e) { // Scala declares no IOException.
      if (String.valueOf(e.getMessage()).startsWith("Cannot run program")) {
        throw new IllegalStateException(
            e.getMessage() + ". Set PYSPARK_PYTHON to a Python that every executor has.", e);
      }
      throw e;
    }
  }

  /** Spark 4 fetches a query's files into a directory of its session, which only a tag names. */
  private static Option<String> sessionWithFiles(TaskContext task) {
    return Option.apply(
        SESSION_TAG
            .matcher(String.valueOf(task.getLocalProperty("spark.job.tags")))
            .results()
            .map(tag -> tag.group(1))
            .filter(session -> Files.isDirectory(Path.of(SparkFiles.getRootDirectory(), session)))
            .findFirst()
            .orElse(null));
  }

  /** Waits for the worker to connect. Meanwhile the rank is not late. */
  public SocketChannel accept(WorkerListener listener, RankContext rank) {
    return rank.load(
        () -> {
          try {
            Optional<SocketChannel> channel = listener.await(rank, TIMEOUT, end::isDone);
            if (channel.isPresent()) {
              return channel.get();
            }
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
          awaitEnd(rank, Duration.ZERO, "start");
          throw new IllegalStateException("The Python worker ended without connecting.");
        });
  }

  /** Runs an action, on another thread, if the worker fails. */
  void onFailure(Consumer<Throwable> action) {
    var unused =
        end.exceptionally(
            error -> {
              action.accept(error);
              return false;
            });
  }

  /** Waits until Spark has the accumulators' updates, and has taken the worker back. */
  public void awaitEnd(RankContext rank) {
    awaitEnd(rank, TIMEOUT, "end");
  }

  private void awaitEnd(RankContext rank, Duration timeout, String verb) {
    try {
      end.get(timeout.toNanos(), TimeUnit.NANOSECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new RankLostException("Its thread was interrupted.", e);
    } catch (TimeoutException e) {
      throw new RankLostException(
          "Its Python worker did not %s within %d s.".formatted(verb, TIMEOUT.toSeconds()), e);
    } catch (ExecutionException e) {
      if (e.getCause() instanceof PythonException raised) {
        throw new PythonRankException(
            rank.communicator().rank(), String.valueOf(raised.getMessage()));
      }
      throw new RankLostException(
          "Its Python worker failed to %s: %s".formatted(verb, e.getCause()), e.getCause());
    }
  }
}
