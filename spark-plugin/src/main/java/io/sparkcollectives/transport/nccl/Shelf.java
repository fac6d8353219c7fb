package io.sparkcollectives.transport.nccl;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;

/**
 * A process's idle communicators, at most one a GPU. Making one and aborting it take longer than a
 * small job, so a group that has committed leaves its own for the next.
 */
public final class Shelf implements AutoCloseable {
  private static final long CLOSE_SECONDS = 2;

  private final Executor disposableThreads;
  private final Map<Integer, Leftover> byGpu = new HashMap<>();
  private boolean closed;

  /** {@code onStuck} is called if an abort has not returned after {@code patience}. */
  public Shelf(Executor threads, Duration patience, Runnable onStuck) {
    this.disposableThreads =
        abort -> {
          var unused =
              CompletableFuture.runAsync(abort, threads)
                  .orTimeout(patience.toMillis(), TimeUnit.MILLISECONDS)
                  .exceptionally(
                      error -> {
                        onStuck.run();
                        return null;
                      });
        };
  }

  /** Returns one GPU's place, where a communicator stays for at most {@code keep}. */
  public Place of(int gpu, Duration keep) {
    return new Place(gpu, keep);
  }

  /** One GPU's part of the shelf. */
  public final class Place {
    private final int gpu;
    private final Duration keep;

    private Place(int gpu, Duration keep) {
      this.gpu = gpu;
      this.keep = keep;
    }

    /** Returns whether the communicator was accepted. If not, it is still the caller's. */
    boolean put(Leftover.Communicator idle) {
      synchronized (Shelf.this) {
        Leftover before = byGpu.get(gpu);
        if (closed || keep.isZero() || (before != null && !before.isGone())) {
          return false;
        }
        byGpu.put(gpu, Leftover.of(idle, keep, disposableThreads));
        return true;
      }
    }

    /** Empties the place. The caller must see what it gets either adopted or gone. */
    Leftover take(int rank, int size) {
      Leftover found;
      synchronized (Shelf.this) {
        found = byGpu.remove(gpu);
      }
      return found == null ? Leftover.none() : found.reserveFor(rank, size);
    }
  }

  /** Aborts what is left, and waits a short time for that. */
  @Override
  public void close() {
    List<Leftover> all;
    synchronized (this) {
      closed = true;
      all = new ArrayList<>(byGpu.values());
      byGpu.clear();
    }
    CompletableFuture.allOf(all.stream().map(Leftover::discard).toArray(CompletableFuture[]::new))
        .completeOnTimeout(null, CLOSE_SECONDS, TimeUnit.SECONDS)
        .join();
  }
}
