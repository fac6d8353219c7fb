package io.sparkcollectives.internal.sql;

import io.sparkcollectives.api.CollectiveException;
import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.common.ByteSizes;
import io.sparkcollectives.internal.common.PieceOutputStream;
import io.sparkcollectives.internal.rpc.SparkObjectCodec;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** Writes a rank's Java value in pieces with Spark's serializer, and reads all ranks' back. */
final class SerializedValues {
  private SerializedValues() {}

  /** Returns the rows that {@link RunOperator} takes. */
  static Iterator<InputBatch> write(@Nullable Object value) {
    List<byte[]> done = new ArrayList<>();
    PieceOutputStream pieces =
        new PieceOutputStream(
            ValuePiece.MAX_BYTES,
            piece -> {
              done.add(piece);
              ValuePiece.checkCount(done.size());
            });
    try {
      codec().write(value, pieces);
    } catch (IllegalArgumentException e) {
      ValuePiece.checkCount(done.size());
      throw new IllegalArgumentException(
          "The value that this rank returns to run cannot be serialized: %s. Return plain data, such as a Buffer's array."
              .formatted(e.getCause()),
          e.getCause());
    }
    pieces.finish();
    return RunOperator.rowsOf(done.iterator());
  }

  /** Returns the values of one run, in rank order. */
  static List<@Nullable Object> read(RankValues values) {
    List<@Nullable Object> all = new ArrayList<>();
    for (long[] sizes = checked(values); all.size() < sizes.length; ) {
      ValueStream in = new ValueStream(values, sizes[all.size()]);
      try {
        all.add(codec().read(in));
        in.skipRest();
      } catch (Exception e) {
        if (!in.ranAgain) {
          throw e;
        }
      }
      if (in.ranAgain) {
        all.clear();
        sizes = checked(values);
      }
    }
    return Collections.unmodifiableList(all);
  }

  private static SparkObjectCodec codec() {
    return new SparkObjectCodec(
        SparkObjectCodec.applicationSerializer(), Thread.currentThread().getContextClassLoader());
  }

  private static long[] checked(RankValues values) {
    long total = LongStream.of(values.sizes()).sum();
    long heap = Runtime.getRuntime().maxMemory();
    if (total > heap / 2) {
      throw new CollectiveException(
          ("The ranks' values take %s, which is more than half of the driver's heap of %s. Raise"
                  + " spark.driver.memory, or return null from ranks whose value is the same.")
              .formatted(ByteSizes.format(total), ByteSizes.format(heap)));
    }
    return values.sizes();
  }

  /** One rank's bytes. It ends early if the stage has run again. */
  private static final class ValueStream extends InputStream {
    private final RankValues values;
    private ByteBuffer slice = ByteBuffer.allocate(0);
    private long unfetched;
    private boolean ranAgain;

    ValueStream(RankValues values, long size) {
      this.values = values;
      this.unfetched = size;
    }

    private boolean hasMore() {
      if (!slice.hasRemaining() && unfetched > 0 && !ranAgain) {
        byte[] next = values.next();
        ranAgain = next == null;
        slice = next == null ? slice : ByteBuffer.wrap(next);
        unfetched -= slice.remaining();
      }
      return slice.hasRemaining();
    }

    @Override
    public int read() {
      return hasMore() ? Byte.toUnsignedInt(slice.get()) : -1;
    }

    @Override
    public int read(byte[] target, int offset, int length) {
      if (length > 0 && !hasMore()) {
        return -1;
      }
      int count = Math.min(length, slice.remaining());
      slice.get(target, offset, count);
      return count;
    }

    /** The next rank's bytes begin after any that the serializer has left. */
    void skipRest() {
      while (hasMore()) {
        slice.position(slice.limit());
      }
    }
  }
}
