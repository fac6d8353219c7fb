package io.sparkcollectives.group;

import io.sparkcollectives.api.CollectiveException;
import io.sparkcollectives.api.CollectiveMismatchException;
import io.sparkcollectives.api.CollectiveTimeoutException;
import io.sparkcollectives.api.PeerFailedException;
import io.sparkcollectives.api.TransportException;

/**
 * Why a group cannot go on as it is.
 *
 * @param fatal whether another attempt would end the same way
 */
public record Verdict(Kind kind, boolean fatal, String message) {
  /** Which exception the ranks throw. */
  public enum Kind {
    PEER_FAILED,
    TRANSPORT,
    TIMEOUT,
    MISMATCH
  }

  static Verdict mismatch(String message) {
    return new Verdict(Kind.MISMATCH, true, message);
  }

  static Verdict lost(String message) {
    return new Verdict(Kind.PEER_FAILED, false, message);
  }

  Verdict adding(String sentence) {
    String end = message.endsWith(".") ? " " : ". ";
    return new Verdict(kind, fatal, message + end + sentence);
  }

  public CollectiveException toException() {
    return switch (kind) {
      case PEER_FAILED -> new PeerFailedException(message);
      case TRANSPORT -> new TransportException(message);
      case TIMEOUT -> new CollectiveTimeoutException(message);
      case MISMATCH -> new CollectiveMismatchException(message);
    };
  }
}
