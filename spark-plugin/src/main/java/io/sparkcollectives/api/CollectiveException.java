package io.sparkcollectives.api;

import org.jspecify.annotations.Nullable;

/**
 * A group of ranks could not go on. Outside {@link Communicator#withRecovery} it ends the stage's
 * attempt on every rank, even if it is caught. The contents of buffers in use are then undefined.
 */
public class CollectiveException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  public CollectiveException(String message) {
    super(message);
  }

  public CollectiveException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
