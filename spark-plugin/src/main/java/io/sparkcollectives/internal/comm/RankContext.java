package io.sparkcollectives.internal.comm;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.internal.memory.Arena;
import io.sparkcollectives.internal.protocol.CallSite;
import io.sparkcollectives.internal.protocol.CallStats;
import io.sparkcollectives.internal.session.RankSession;
import io.sparkcollectives.internal.transport.Transport;
import java.util.function.Supplier;

/** What the Dataset operators need of a rank whose group has formed. */
public interface RankContext {
  /** Returns the rank of a communicator that the library made. */
  static RankContext of(Communicator communicator) {
    return ((RankCommunicator) communicator).owner();
  }

  Communicator communicator();

  /** Returns the rank's memory, from which {@link Communicator#allocate} takes too. */
  Arena arena();

  /** Reads input. A rank that is doing so is never late, however long it takes. */
  <T> T load(Supplier<T> loader);

  /**
   * Returns the greatest of each value over all ranks, which must pass equally many. It is not
   * numbered among the user's calls, so it must come before the first of them.
   */
  long[] agreeOnMax(long[] values);

  /**
   * Throws if the group has failed or the task was killed. Long local loops call it. It is cheap.
   */
  void checkAlive();

  /** The same between the user's rows, where asyncErrorHandling may put an error off. */
  void checkAliveIfWatched();

  /** Fails the rank from any thread, which ends the call that it may be waiting in. */
  void fail(Throwable error);

  /** Gives a line that the rank has printed to the driver, unless lines come too fast. */
  boolean offerOutput(String line);

  /** Says where the calls from now on are made, for errors to name. */
  void setCallSite(CallSite site);

  Checkpointer checkpointer();

  RankSession session();

  String hostOf(int rank);

  /** Finishes all work, and returns once every rank has done so without error. */
  void commit();

  /** Returns what carries the rank's data in this epoch. */
  Transport transport();

  /** Returns what the rank has done so far. It may be asked after the rank has ended. */
  CallStats stats();
}
