package io.sparkcollectives.internal.checkpoint;

import io.sparkcollectives.internal.comm.Checkpointer;
import java.io.Serializable;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What is known of a whole checkpoint.
 *
 * @param step how many checkpoints have led to it, over all attempts and applications
 * @param blocks the RDD ID under which block managers hold its pieces
 * @param folder the name of its folder in the checkpoint directory, if there is one
 * @param onExecutors whether those blocks have been written
 */
record Checkpoint(
    long step, List<RankValue> ranks, int blocks, @Nullable String folder, boolean onExecutors)
    implements Serializable {

  /** The size and the CRC-32C of one rank's bytes. */
  record RankValue(long bytes, long checksum) implements Serializable {
    int pieces() {
      return (int) ((bytes + Checkpointer.PIECE_BYTES - 1) / Checkpointer.PIECE_BYTES);
    }
  }

  Checkpoint inBlocks(int id, boolean written) {
    return new Checkpoint(step, ranks, id, folder, written);
  }

  @Override
  public String toString() {
    return "checkpoint " + step + (onExecutors ? " on the executors" : " in " + folder);
  }
}
