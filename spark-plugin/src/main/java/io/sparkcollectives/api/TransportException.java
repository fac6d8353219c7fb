package io.sparkcollectives.api;

import org.jspecify.annotations.Nullable;

/** NCCL or the network reported an error, or could not be started. */
public class TransportException extends CollectiveException {
  private static final long serialVersionUID = 1L;

  public TransportException(String message) {
    super(message);
  }

  public TransportException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
