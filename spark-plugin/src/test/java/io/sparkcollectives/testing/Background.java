package io.sparkcollectives.testing;

import io.sparkcollectives.internal.common.DaemonThreads;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/** Runs a job beside the test, on a thread of its own, so that jobs never queue for a pool. */
public final class Background {
  private Background() {}

  public static <T> CompletableFuture<T> supply(Supplier<T> job) {
    return CompletableFuture.supplyAsync(job, body -> DaemonThreads.start("test-job", body));
  }

  public static CompletableFuture<Void> run(Runnable job) {
    return CompletableFuture.runAsync(job, body -> DaemonThreads.start("test-job", body));
  }
}
