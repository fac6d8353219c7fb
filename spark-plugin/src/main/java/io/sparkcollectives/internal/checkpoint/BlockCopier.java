package io.sparkcollectives.internal.checkpoint;

import io.sparkcollectives.api.CollectiveException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.spark.storage.BlockManagerId;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** Copies a rank's pieces to one other block manager, or to the next if that fails. */
final class BlockCopier {
  private static final int PIECES_IN_FLIGHT = 3;
  private static final int HOLDERS_TRIED = 3;
  private static final Duration PIECE_WAIT = Duration.ofSeconds(10);

  private final RankBlocks blocks;
  private final RankWaits waits;
  private final Deque<BlockManagerId> holders;
  private final Deque<CompletableFuture<?>> inFlight = new ArrayDeque<>();
  private int added;
  private int sent;

  /** With no holders, as in local mode, it does nothing. */
  BlockCopier(RankBlocks blocks, List<BlockManagerId> holders, RankWaits waits) {
    this.blocks = blocks;
    this.waits = waits;
    this.holders = new ArrayDeque<>(holders.stream().limit(HOLDERS_TRIED).toList());
  }

  /** Takes the next piece, which is on this executor's disk already. */
  void add(byte[] piece) {
    added++;
    sendUntil(PIECES_IN_FLIGHT - 1, piece);
  }

  /** Returns once one holder has all pieces. */
  void finish() {
    sendUntil(0, null);
  }

  private void sendUntil(int unanswered, byte @Nullable [] newest) {
    while (!holders.isEmpty() && (sent < added || inFlight.size() > unanswered)) {
      try {
        if (sent == added || inFlight.size() == PIECES_IN_FLIGHT) {
          waits.await(inFlight.remove(), PIECE_WAIT);
        } else {
          byte[] piece =
              newest != null && sent == added - 1 ? newest : blocks.get(sent).orElseThrow();
          inFlight.add(blocks.send(sent++, piece, holders.element()));
        }
      } catch (CollectiveException e) {
        throw e;
      } catch (Exception e) { // Scala declares none.
        tryNextHolder(e);
      }
    }
  }

  private void tryNextHolder(Exception cause) {
    waits.rank().checkAlive();
    BlockManagerId failed = holders.remove();
    String what =
        "Cannot copy a checkpoint to executor " + failed.executorId() + " on " + failed.host();
    if (holders.isEmpty()) {
      throw RankWaits.lost(what, cause);
    }
    LoggerFactory.getLogger(BlockCopier.class).warn("{}, so another takes it.", what, cause);
    inFlight.clear();
    sent = 0;
  }
}
