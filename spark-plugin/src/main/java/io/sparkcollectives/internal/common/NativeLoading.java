package io.sparkcollectives.internal.common;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Supplier;

/**
 * Loads native libraries where Spark's interrupt of a task cannot reach. A class whose loading is
 * interrupted stays unusable for as long as its executor lives.
 */
public final class NativeLoading {
  private NativeLoading() {}

  /** Throws what {@code load} does. An interrupt stays set, for the caller's next wait. */
  public static <T> T shielded(Supplier<T> load) {
    try {
      return CompletableFuture.supplyAsync(load, body -> DaemonThreads.start("loader", body))
          .join();
    } catch (CompletionException e) {
      if (e.getCause() instanceof Error error) {
        throw error;
      }
      throw e.getCause() instanceof RuntimeException cause ? cause : e;
    }
  }
}
