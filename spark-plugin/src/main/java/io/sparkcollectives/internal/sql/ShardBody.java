package io.sparkcollectives.internal.sql;

import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.shard.RankShard;
import java.io.Serializable;
import java.util.Iterator;
import java.util.List;

/** What each rank does once its inputs are loaded. */
@FunctionalInterface
public interface ShardBody extends Serializable {
  /**
   * Returns the rank's output.
   *
   * @param shards one for each input; they are closed when the task ends
   */
  Iterator<InputBatch> run(RankContext rank, List<RankShard> shards) throws Exception;

  /** A body that gives the task's GPU to another process. Its own calls use the CPU backend. */
  interface LendingGpu extends ShardBody {}
}
