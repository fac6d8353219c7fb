package io.sparkcollectives.internal.protocol;

import java.io.Serializable;

/** Where a rank runs. */
public record RankLocation(String executor, String host) implements Serializable {
  /** Names a rank in a message. */
  public String describe(int rank) {
    return "rank " + rank + " (executor " + executor + " on " + host + ")";
  }
}
