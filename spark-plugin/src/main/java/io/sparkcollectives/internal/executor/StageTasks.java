package io.sparkcollectives.internal.executor;

import io.sparkcollectives.internal.protocol.RankLocation;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** How a rank's task meets the other tasks of its stage. */
interface StageTasks {
  /** Returns where each task runs, in rank order. All of them have been started. */
  List<RankLocation> places();

  /** Returns every task's message, in rank order. */
  CompletableFuture<List<String>> allGather(String message);

  /** Returns what a failed task must throw, so that Spark runs all tasks again and not it alone. */
  Throwable failureFor(Throwable error);
}
