package io.sparkcollectives.api;

/** A live rank did not arrive in time, or all ranks arrived and the operation did not end. */
public class CollectiveTimeoutException extends CollectiveException {
  private static final long serialVersionUID = 1L;

  public CollectiveTimeoutException(String message) {
    super(message);
  }
}
