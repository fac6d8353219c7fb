package io.sparkcollectives.api;

import org.jspecify.annotations.Nullable;

/**
 * A call that may still be running. Until it is done, leave its arrays alone and launch no kernel
 * on its buffers. It belongs to the thread that uses the communicator.
 *
 * @param <T> what the blocking form of the call returns; the caller owns it
 */
public interface Work<T extends @Nullable Object> {
  /**
   * Waits for the call and returns its result. It may be called again.
   *
   * @throws CollectiveException if the call failed
   */
  T await();

  /** Returns whether {@link #await} would return or throw at once. */
  boolean isDone();
}
