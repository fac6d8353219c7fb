package io.sparkcollectives.columns;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Iterator;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.SpecificInternalRow;
import org.apache.spark.sql.execution.columnar.ColumnAccessor;
import org.apache.spark.sql.types.StructType;

/**
 * A batch of Spark's cache. Spark's scan would copy each array into a row; these rows point at it
 * where it lies.
 */
public final class CachedChunk extends HeldChunk {
  private final StructType schema;
  private final byte[][] buffers;
  private final int rowCount;

  /** Takes one of the cache's buffers for each column. */
  public CachedChunk(StructType schema, byte[][] buffers, int rowCount) {
    this.schema = schema;
    this.buffers = buffers;
    this.rowCount = rowCount;
  }

  @Override
  public Iterator<InternalRow> rows() {
    ColumnAccessor[] columns = new ColumnAccessor[buffers.length];
    Arrays.setAll(
        columns,
        i -> ColumnAccessor.apply(schema.apply(i).dataType(), ByteBuffer.wrap(buffers[i])));
    InternalRow row = new SpecificInternalRow(schema);
    return RowStreams.numbered(
        rowCount,
        unused -> {
          for (int i = 0; i < columns.length; i++) {
            columns[i].extractTo(row, i);
          }
          return row;
        });
  }

  @Override
  int rowCount() {
    return rowCount;
  }

  @Override
  long heapBytes() {
    return Stream.of(buffers).mapToLong(buffer -> buffer.length).sum();
  }

  @Override
  void describeTo(ColumnProfile[] profiles) {
    rows().forEachRemaining(row -> ColumnProfile.addToAll(profiles, row));
  }

  @Override
  void addTo(ColumnUpload[] uploads) {
    ColumnUpload.addToAll(uploads, rows());
  }
}
