package io.sparkcollectives.api;

/** The ranks made different calls, or some returned without a call that the others made. */
public class CollectiveMismatchException extends CollectiveException {
  private static final long serialVersionUID = 1L;

  public CollectiveMismatchException(String message) {
    super(message);
  }
}
