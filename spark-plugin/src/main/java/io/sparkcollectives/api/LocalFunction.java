package io.sparkcollectives.api;

import org.jspecify.annotations.Nullable;

/** The code that each rank of a {@code LocalGroup} runs. */
@FunctionalInterface
public interface LocalFunction<T> {
  /**
   * Returns this rank's value. All ranks must make the same collective calls in the same order.
   * Buffers are freed on return, so the value must not be one.
   */
  @Nullable T call(Communicator comm) throws Exception;
}
