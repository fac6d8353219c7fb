package io.sparkcollectives.group;

import io.sparkcollectives.transport.Operation;
import io.sparkcollectives.transport.Transport;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * A rank's transports, one after another: it makes each, and aborts each on a disposable thread.
 * Its {@link Member} guards it, but for {@link #pipeline}.
 */
final class Connection {
  private final Executor disposableThreads;
  private final List<Operation> splits = new ArrayList<>();
  private int savedSplits;
  private volatile @Nullable Pipeline pipeline;
  private CompletableFuture<?> abort = CompletableFuture.completedFuture(null);
  private long abortBegan;

  Connection(Executor disposableThreads) {
    this.disposableThreads = disposableThreads;
  }

  @Nullable Pipeline pipeline() {
    return pipeline;
  }

  void adopt(Transport transport, Meter meter) {
    pipeline = new Pipeline(transport, meter);
  }

  /** Returns the work of joining the group, and of making every split again. */
  Transfer connecting(List<byte[]> cards) {
    Transfer transfer = new Transfer().claim(Lane.SETUP, Call.named("connect"));
    transfer.add(new Operation.Connect(cards));
    splits.forEach(transfer::add);
    return transfer;
  }

  void remember(Operation.Split split) {
    splits.add(split);
  }

  void save() {
    savedSplits = splits.size();
  }

  /** Forgets the splits since {@link #save}. */
  void restore() {
    splits.subList(savedSplits, splits.size()).clear();
  }

  List<Transfer> unfinished() {
    Pipeline current = pipeline;
    return current == null ? List.of() : current.unfinished();
  }

  void stop() {
    Pipeline current = pipeline;
    if (current != null) {
      current.stop();
    }
  }

  /** Starts the abort, unless there is nothing to abort. */
  void abort(long now, boolean committed, Runnable afterwards) {
    Pipeline current = pipeline;
    if (current != null) {
      current.stop();
      pipeline = null;
      abortBegan = now;
      CompletableFuture<?> ended = new CompletableFuture<>();
      abort = ended;
      disposableThreads.execute(
          () -> {
            // If this throws, the memory is never known to be free, and the deadline passes.
            current.abort(committed);
            ended.complete(null);
            afterwards.run();
          });
    }
  }

  /** Returns whether no transport is open or still being aborted. */
  boolean isGone() {
    return pipeline == null && abort.isDone();
  }

  long nanosAborting(long now) {
    return abort.isDone() ? 0 : now - abortBegan;
  }
}
