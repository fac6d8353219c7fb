package io.sparkcollectives.api;

/** Another rank threw an exception, or its executor died or froze. */
public class PeerFailedException extends CollectiveException {
  private static final long serialVersionUID = 1L;

  public PeerFailedException(String message) {
    super(message);
  }
}
