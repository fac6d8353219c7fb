package io.sparkcollectives.rank;

import io.sparkcollectives.api.Communicator;

/** A rank, as the code that makes calls for another process needs it. */
public final class RankHandle {
  private final Rank rank;

  /** Takes a communicator that the library made. */
  public RankHandle(Communicator communicator) {
    this.rank = ((TeamCommunicator) communicator).owner();
  }

  public RankContext context() {
    return rank;
  }

  /** Fails the rank from any thread, which ends the call that it may be waiting in. */
  public void fail(Throwable error) {
    rank.participant().fail(error);
  }
}
