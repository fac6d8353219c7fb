package io.sparkcollectives.internal.linalg;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.api.Shard;
import io.sparkcollectives.internal.columnar.NumericColumn;
import io.sparkcollectives.internal.columnar.RetainedBatch;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.storage.RowStore;
import io.sparkcollectives.internal.storage.RowStoreHolder;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A rank's rows of features, each with some other numbers such as a label. Those that fit stay on
 * the device, and each pass copies the others there again from the shard.
 */
public final class FeatureMatrix implements AutoCloseable {
  private static final long GPU_SEGMENT_BYTES = 512 << 20;
  private static final long HOST_SEGMENT_BYTES = 8 << 20;

  /** A value and its index. A GPU holds both twice. */
  private static final int ENTRY_BYTES = Double.BYTES + Integer.BYTES;

  private final Blas blas;
  private final RankContext rank;
  private final int rows;
  private final int width;
  private final List<Segment> resident = new ArrayList<>();
  private int maxBlockRows;
  private @Nullable StoredRows source;
  private long reservedHeap;

  private record StoredRows(RowStore store, SegmentPlan plan) {}

  private FeatureMatrix(Blas blas, int rows, int width) {
    this.blas = blas;
    this.rank = RankContext.of(blas.comm());
    this.rows = rows;
    this.width = width;
    this.maxBlockRows = Math.min(rows, Segment.maxBlockRows(blas));
  }

  /** Returns dense rows that are on the device already, and closes them when it is closed. */
  public static FeatureMatrix of(Blas blas, Doubles values, int width, List<Doubles> columns) {
    FeatureMatrix matrix = new FeatureMatrix(blas, values.length() / width, width);
    matrix.resident.add(Segment.of(blas, values, width, columns));
    return matrix;
  }

  /**
   * Loads a shard, outside any step, and closes it if all of it fits. It is not collective.
   *
   * @param shard a column of vectors or of arrays of doubles, and then any columns of doubles
   * @throws IllegalArgumentException for a null, or for rows of unequal length
   */
  public static FeatureMatrix load(Blas blas, Shard shard) {
    return load(blas, shard, Long.MAX_VALUE);
  }

  /** Loads a shard as if the device had at most {@code maxBytes} free. */
  public static FeatureMatrix load(Blas blas, Shard shard, long maxBytes) {
    RowStore store = ((RowStoreHolder) shard).store();
    for (int column = 0; column < store.schema().length(); column++) {
      store.typeOf(column);
    }
    if (store.rowCount() > Integer.MAX_VALUE / 2) {
      throw new UnsupportedOperationException(
          "A rank has %d rows, which is past the limit of %d. Use more ranks."
              .formatted(store.rowCount(), Integer.MAX_VALUE / 2));
    }
    FeatureMatrix matrix = new FeatureMatrix(blas, (int) store.rowCount(), store.width(0));
    try {
      if (matrix.rank.load(() -> matrix.keepWhatFits(store, maxBytes))) {
        shard.close();
      }
      return matrix;
    } catch (RuntimeException | Error e) {
      matrix.close();
      throw e;
    }
  }

  /** Returns whether that is all. A quarter of a GPU's free memory is left for the passes. */
  private boolean keepWhatFits(RowStore store, long maxBytes) {
    boolean gpu = blas.onGpu();
    long free = gpu ? Math.min(maxBytes, rank.arena().available()) : maxBytes;
    // A power of two, so that a retry adds up the same blocks even if a little more is free.
    long segmentBytes =
        Math.min(gpu ? GPU_SEGMENT_BYTES : HOST_SEGMENT_BYTES, Long.highestOneBit(free / 16));
    SegmentPlan plan = SegmentPlan.of(store, gpu ? 2 * ENTRY_BYTES : ENTRY_BYTES, segmentBytes);
    source = new StoredRows(store, plan);
    maxBlockRows =
        Math.min(
            maxBlockRows,
            plan.parts().stream().mapToInt(SegmentPlan.BatchRun::rows).max().orElse(0));

    long room = free / 4 * 3;
    Iterator<RetainedBatch> batches = store.batches();
    for (SegmentPlan.BatchRun part : plan.parts()) {
      // The pool rounds sizes up by as much as an eighth.
      room -= part.bytes() + part.bytes() / 8;
      if (room < 0 || !(gpu ? gpuHasRoom(part, free / 4) : reserveHeap(store, part.bytes()))) {
        return false;
      }
      resident.add(load(part, take(batches, part)));
    }
    return true;
  }

  /** Other ranks may be filling the same GPU. */
  private boolean gpuHasRoom(SegmentPlan.BatchRun part, long spare) {
    return rank.arena().available() - part.bytes() >= spare;
  }

  private boolean reserveHeap(RowStore store, long bytes) {
    boolean granted = store.resources().files().reserveHeap(bytes);
    reservedHeap += granted ? bytes : 0;
    return granted;
  }

  private static List<RetainedBatch> take(
      Iterator<RetainedBatch> batches, SegmentPlan.BatchRun part) {
    return Stream.generate(batches::next).limit(part.batches()).toList();
  }

  private Segment load(SegmentPlan.BatchRun part, List<RetainedBatch> batches) {
    StoredRows from = requireNonNull(source);
    List<NumericColumn> columns = NumericColumn.allOf(from.store.schema());
    return Segment.load(blas, batches, columns, part.firstRow(), width, from.plan.sparse());
  }

  public Blas blas() {
    return blas;
  }

  /** Returns the number of this rank's rows, which may be zero. */
  public int rows() {
    return rows;
  }

  /** Returns the number of features, which is the same on all ranks. */
  public int width() {
    return width;
  }

  /** Returns the most rows that a block has. */
  public int maxBlockRows() {
    return maxBlockRows;
  }

  boolean isSparse() {
    return source != null && source.plan.sparse();
  }

  /** Returns whether each pass copies rows to the device. */
  public boolean streams() {
    return source != null && resident.size() < source.plan.parts().size();
  }

  /** Makes a pass over the rows, in order. A block may be freed once its action has returned. */
  public void forEachBlock(Consumer<FeatureBlock> action) {
    resident.forEach(segment -> visit(segment, action));
    if (!streams()) {
      return;
    }
    List<SegmentPlan.BatchRun> parts = requireNonNull(source).plan.parts();
    int kept = parts.stream().limit(resident.size()).mapToInt(SegmentPlan.BatchRun::batches).sum();
    Iterator<RetainedBatch> batches = source.store.batchesFrom(kept);
    for (SegmentPlan.BatchRun part : parts.subList(resident.size(), parts.size())) {
      try (Segment segment = load(part, take(batches, part))) {
        visit(segment, action);
      }
    }
  }

  private void visit(Segment segment, Consumer<FeatureBlock> action) {
    for (FeatureBlock block : segment.blocks()) {
      rank.checkAlive();
      action.accept(block);
    }
  }

  @Override
  public void close() {
    resident.forEach(Segment::close);
    resident.clear();
    if (source != null) {
      source.store.resources().files().releaseHeap(reservedHeap);
      source = null;
    }
  }
}
