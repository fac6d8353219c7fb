package io.sparkcollectives.internal.session;

import io.sparkcollectives.internal.protocol.CallRecord;
import java.util.List;

/**
 * Whatever carries a rank's data in one epoch, as its session sees it. Only {@link #poll} and
 * {@link #abort} may wait: the others are called under the session's lock, from any thread.
 */
public interface DataPlane {
  /**
   * How far the recorded calls have come.
   *
   * @param unfinished oldest first, with the calls that run together in one list
   * @param arrived whether the oldest has begun, rather than queueing behind the user's kernels
   * @param connecting whether the oldest must first connect to some of its peers
   * @param bytes about how much data the oldest moves
   * @param bytesMoved grows while data flows, where the data plane can tell
   */
  record CallProgress(
      List<List<CallRecord>> unfinished,
      boolean arrived,
      boolean connecting,
      long bytes,
      long bytesMoved) {
    public static final CallProgress NONE = new CallProgress(List.of(), false, false, 0, 0);
  }

  CallProgress progress();

  /** Returns whether no call is unfinished. */
  boolean isIdle();

  /** Returns whether the oldest call was last seen queueing behind the user's kernels. */
  boolean isBehindUserWork();

  /**
   * Lends it a thread that is waiting anyway. It returns false at once if it has no use for one.
   */
  boolean poll(long maxWaitNanos);

  /** Accepts no more results. */
  void halt();

  /**
   * Returns whether, after {@link #halt}, all of its calls have been recorded that ever will be.
   */
  default boolean hasHalted() {
    return true;
  }

  /** Returns where the code that makes its calls was last seen, if that is in another process. */
  default String stack() {
    return "";
  }

  /**
   * Stops all calls and lets go of all memory. It may never return.
   *
   * @param committed whether all ranks have ended their calls, so that connections may be kept
   */
  void abort(boolean committed);
}
