package io.sparkcollectives.internal.linalg;

import io.sparkcollectives.internal.columnar.NumericColumn;
import io.sparkcollectives.internal.columnar.RetainedBatch;
import io.sparkcollectives.internal.storage.RowStore;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;

/**
 * How a rank's rows become segments.
 *
 * @param sparse whether they take less memory that way, be their vectors dense, sparse or mixed
 */
record SegmentPlan(boolean sparse, List<BatchRun> parts) {
  /** The consecutive batches of one segment, and the memory that it takes. */
  record BatchRun(int firstRow, int rows, int batches, long bytes) {}

  private record BatchSize(int rows, long entries) {}

  /**
   * Plans segments of at most {@code maxBytes}, or else of one batch.
   *
   * @param entryBytes what an entry of a sparse row takes
   */
  static SegmentPlan of(RowStore store, int entryBytes, long maxBytes) {
    int width = store.width(0);
    List<BatchSize> sizes = new ArrayList<>();
    store.batches().forEachRemaining(batch -> sizes.add(sizeOf(store, batch)));
    long entries = sizes.stream().mapToLong(BatchSize::entries).sum();
    boolean sparse =
        (double) entries * entryBytes < (double) store.rowCount() * width * Double.BYTES;

    List<BatchRun> parts = new ArrayList<>();
    BatchRun last = new BatchRun(0, 0, 0, 0);
    for (BatchSize size : sizes) {
      // A number for each other column, and one for a sparse row's offset.
      long bytes = (long) size.rows * store.schema().length() * Double.BYTES;
      bytes += sparse ? size.entries * entryBytes : (long) size.rows * width * Double.BYTES;
      if (last.batches > 0 && last.bytes + bytes > maxBytes) {
        parts.add(last);
        last = new BatchRun(last.firstRow + last.rows, 0, 0, 0);
      }
      last =
          new BatchRun(last.firstRow, last.rows + size.rows, last.batches + 1, last.bytes + bytes);
    }
    if (last.batches > 0) {
      parts.add(last);
    }
    return new SegmentPlan(sparse, parts);
  }

  private static BatchSize sizeOf(RowStore store, RetainedBatch batch) {
    if (store.isDense(0)) {
      return new BatchSize(batch.rowCount(), (long) batch.rowCount() * store.width(0));
    }
    NumericColumn vectors = NumericColumn.find(store.schema(), 0).orElseThrow();
    long entries = 0;
    for (Iterator<? extends InternalRow> rows = batch.rows(); rows.hasNext(); ) {
      entries += vectors.elements(rows.next()).numElements();
    }
    return new BatchSize(batch.rowCount(), entries);
  }
}
