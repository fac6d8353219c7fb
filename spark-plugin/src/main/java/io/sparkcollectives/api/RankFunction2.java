package io.sparkcollectives.api;

import java.io.Serializable;
import java.util.Iterator;
import org.apache.spark.sql.Row;

/** The code that each rank of a {@code mapRanks} stage with two inputs runs, once an attempt. */
@FunctionalInterface
public interface RankFunction2 extends Serializable {
  /**
   * Returns this rank's output rows. It is called even if either shard is empty.
   *
   * <p>All ranks must make the same collective calls in the same order. The communicator, the
   * shards and all buffers live until the iterator is exhausted, and are then freed.
   */
  Iterator<Row> call(Communicator comm, Shard first, Shard second) throws Exception;
}
