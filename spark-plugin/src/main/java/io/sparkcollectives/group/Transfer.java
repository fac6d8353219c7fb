package io.sparkcollectives.group;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.transport.Operation;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** One call's work, or one group's, from its submission to its end. */
public final class Transfer {
  record Claim(Lane lane, Call call) {}

  final List<Claim> claims = new ArrayList<>(1);
  final List<Entry> entries = new ArrayList<>(1);

  /** The epoch of the transport to which it was submitted, if it has been. */
  int epoch = -1;

  private final List<Runnable> onSuccess = new ArrayList<>(0);
  private final List<Runnable> onRelease = new ArrayList<>(2);
  private List<Operation> operations = new ArrayList<>(3);
  private @Nullable Supplier<List<Operation>> sequel;
  private volatile long bytes;
  private volatile boolean succeeded;
  private volatile boolean discarded;

  /** Declares a call that the other ranks on the lane must make alike. */
  public Transfer claim(Lane lane, Call call) {
    claims.add(new Claim(lane, call));
    return this;
  }

  @SuppressWarnings("NonAtomicVolatileUpdate") // One thread at a time plans a transfer.
  public Transfer add(Operation operation) {
    operations.add(operation);
    bytes += operation.bytes();
    return this;
  }

  /**
   * Adds a second phase, which is planned once the first has ended and before any later transfer
   * starts. Like the other callbacks, it runs on whichever thread is driving the transport.
   */
  public Transfer then(Supplier<List<Operation>> plan) {
    sequel = plan;
    return this;
  }

  public void onSuccess(Runnable action) {
    onSuccess.add(action);
  }

  /** Adds an action for when the transport no longer touches the memory, whatever the outcome. */
  public void onRelease(Runnable action) {
    onRelease.add(action);
  }

  public boolean hasSucceeded() {
    return succeeded;
  }

  List<Operation> operations() {
    return operations;
  }

  long bytes() {
    return bytes;
  }

  boolean hasSequel() {
    return sequel != null;
  }

  void planSequel() {
    operations = requireNonNull(sequel).get();
    sequel = null;
    bytes = operations.stream().mapToLong(Operation::bytes).sum();
  }

  void deliver() {
    onSuccess.forEach(Runnable::run);
    release();
  }

  void markSucceeded() {
    succeeded = true;
  }

  /** Gives up a transfer that will never be submitted. Waiting for it is then an error. */
  public void discard() {
    discarded = true;
    release();
  }

  boolean isDiscarded() {
    return discarded;
  }

  void release() {
    onRelease.forEach(Runnable::run);
    onRelease.clear();
  }
}
