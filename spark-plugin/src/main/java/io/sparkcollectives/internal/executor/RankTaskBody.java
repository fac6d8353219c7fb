package io.sparkcollectives.internal.executor;

import io.sparkcollectives.internal.comm.RankContext;
import java.io.Serializable;
import java.util.Iterator;
import java.util.List;

/** What each task of a stage does once its group has formed. */
@FunctionalInterface
public interface RankTaskBody<I, T> extends Serializable {
  /**
   * Returns the rank's output. When that is exhausted the ranks vote, and the rank's memory is
   * freed.
   *
   * @param inputs this rank's partition of each input; open and read them in {@link
   *     RankContext#load}
   */
  Iterator<T> run(RankContext rank, List<RankInput<I>> inputs) throws Exception;
}
