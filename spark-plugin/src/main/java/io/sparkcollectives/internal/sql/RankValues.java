package io.sparkcollectives.internal.sql;

import io.sparkcollectives.api.CollectiveException;
import io.sparkcollectives.internal.sql.rdd.OrderedShuffleRdd;
import io.sparkcollectives.internal.sql.rdd.OrderedShuffleRdd.Blocks;
import io.sparkcollectives.internal.sql.rdd.Shuffles;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Deque;
import java.util.List;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * The ranks' serialized values, as the driver reads them: in rank order, and a few pieces a job, so
 * that neither its heap nor {@code spark.driver.maxResultSize} has to hold them all.
 */
public final class RankValues {
  /** The rows in which a rank gives its serialized value. */
  public static final StructType PIECES = new StructType().add("piece", DataTypes.BinaryType);

  private static final int BYTES_A_JOB = 4 * ValuePiece.MAX_BYTES;
  private static final int MAX_RUNS = 4;

  /** Py4J makes several copies of each, and each call over it can wait 40 ms for TCP. */
  private static final int SLICE_BYTES = 8 << 20;

  private final ShuffleDependency<?, ?, ?> shuffle;
  private final List<ShuffleDependency<?, ?, ?>> ownShuffles;
  private final Deque<ByteBuffer> fetched = new ArrayDeque<>();
  private final Deque<Blocks> pending = new ArrayDeque<>();
  private List<ValuePiece> firsts = List.of();
  private int runs;

  /** The first shuffle holds the values. All are deleted once the last piece has been fetched. */
  RankValues(List<ShuffleDependency<?, ?, ?>> ownShuffles, List<byte[]> firstPieces) {
    this.shuffle = ownShuffles.get(0);
    this.ownShuffles = ownShuffles;
    start(firstPieces);
  }

  private void start(List<byte[]> firstPieces) {
    runs++;
    firsts = firstPieces.stream().map(ValuePiece::decode).toList();
    fetched.clear();
    pending.clear();
    for (int rank = 0; rank < firsts.size(); rank++) {
      int count = firsts.get(rank).count();
      for (int piece = Math.min(1, count); piece <= count; piece++) {
        pending.add(new Blocks(piece, rank, rank + 1));
      }
    }
    deleteShufflesIfFetched();
  }

  /** Else each fit of a loop would leave a copy of its input until the driver collects garbage. */
  private void deleteShufflesIfFetched() {
    if (pending.stream().allMatch(blocks -> blocks.partition() == 0)) {
      ownShuffles.forEach(Shuffles::delete);
    }
  }

  /** Returns the size of each rank's value. */
  public long[] sizes() {
    return firsts.stream().mapToLong(ValuePiece::valueBytes).toArray();
  }

  /**
   * Returns the next bytes, which are all of one rank. It returns null if the stage has had to run
   * again: the caller then drops all that it has read, and starts anew from {@link #sizes}.
   */
  public byte @Nullable [] next() {
    while (fetched.isEmpty() || !fetched.element().hasRemaining()) {
      if (fetched.poll() == null && !fetch()) {
        startAgain();
        return null;
      }
    }
    ByteBuffer piece = fetched.element();
    byte[] slice = new byte[Math.min(SLICE_BYTES, piece.remaining())];
    piece.get(slice);
    return slice;
  }

  /** Is {@link #next} in Base64. Py4J's Python side would decode an array a byte at a time. */
  public @Nullable String nextAsText() {
    byte[] slice = next();
    return slice == null ? null : Base64.getEncoder().encodeToString(slice);
  }

  /** Returns false if the pieces are of another run than those before. */
  private boolean fetch() {
    if (pending.element().partition() == 0) {
      fetched.add(firsts.get(pending.remove().firstWriter()).data());
      return true;
    }
    List<Blocks> wanted = new ArrayList<>();
    long bytes = 0;
    while (bytes < BYTES_A_JOB && !pending.isEmpty() && pending.element().partition() > 0) {
      bytes +=
          Math.min(ValuePiece.MAX_BYTES, firsts.get(pending.element().firstWriter()).valueBytes());
      wanted.add(pending.remove());
    }
    List<ValuePiece> pieces =
        collect(new OrderedShuffleRdd(shuffle, wanted)).stream().map(ValuePiece::decode).toList();
    pieces.forEach(piece -> fetched.add(piece.data()));
    boolean sameRun =
        pieces.size() == wanted.size()
            && pieces.stream().allMatch(piece -> piece.run() == firsts.get(0).run());
    if (sameRun) {
      deleteShufflesIfFetched();
    }
    return sameRun;
  }

  private void startAgain() {
    if (runs == MAX_RUNS) {
      throw new CollectiveException(
          "The ranks' values were lost %d times before the driver had read them. Find why executors are lost."
              .formatted(runs));
    }
    LoggerFactory.getLogger(RankValues.class)
        .warn("The ranks' values were lost with an executor, so their function has run again.");
    start(collect(new OrderedShuffleRdd(shuffle, 0, 1)));
  }

  /** It takes one task. Spark fails a job that loses its input after some of its tasks are done. */
  private static List<byte[]> collect(RDD<byte[]> pieces) {
    return pieces.toJavaRDD().coalesce(1).collect();
  }
}
