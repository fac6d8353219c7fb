package io.sparkcollectives.internal.columnar;

import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.jspecify.annotations.Nullable;

/**
 * Turns batches of one schema into the arrays of bytes in which they are shuffled, spilled and
 * gathered, and back. Dense numbers stay columns, and all else is pages of Spark's rows. It is for
 * one thread.
 */
public final class BatchCodec {
  /** Under half of G1's smallest region, past which an array is costly to allocate. */
  static final int TARGET_BYTES = 256 << 10;

  private final StructType schema;
  private final List<NumericColumn> numeric;

  /** It is generated code, which is not worth making for rows that never need it. */
  private @Nullable UnsafeProjection projection;

  public BatchCodec(StructType schema) {
    this.schema = schema;
    this.numeric = NumericColumn.allOf(schema);
  }

  public static int rowCount(byte[] encoded) {
    return BatchHeader.rowCount(encoded);
  }

  /** Returns a batch that lies in these bytes. */
  public RetainedBatch decode(byte[] bytes) {
    int layout = BatchHeader.layout(bytes);
    if (layout == BatchHeader.COLUMNS) {
      return DenseBatch.wrap(schema, numeric, bytes);
    }
    BatchHeader.check(layout == BatchHeader.ROWS, "a batch holds neither rows nor columns");
    return new RowPage(bytes, schema.length());
  }

  /** Returns a batch's rows in pieces, none of them empty. The same batch gives the same pieces. */
  public Iterator<byte[]> encode(InputBatch batch) {
    if (batch instanceof DeviceBatch onDevice) {
      return RowIterators.flatMap(onDevice.onHost(), this::encode);
    }
    Optional<byte[]> whole =
        batch instanceof RetainedBatch retained ? retained.encoded() : Optional.empty();
    if (whole.isPresent()) {
      return List.of(whole.get()).iterator();
    }
    return batch.dense().map(dense -> dense.encode(0, 1)).orElseGet(() -> pages(batch));
  }

  private Iterator<byte[]> pages(InputBatch batch) {
    return RowIterators.map(BatchPartitioner.pages(rows(batch), 1, () -> 0), RoutedBatch::bytes);
  }

  /** Returns a batch's rows in forms that can be kept. */
  public Iterator<? extends RetainedBatch> retain(InputBatch batch) {
    return batch instanceof RetainedBatch retained
        ? List.of(retained).iterator()
        : RowIterators.map(pages(batch), this::decode);
  }

  /** Copies a scan's batch of numbers, which the scan will overwrite. Read it before then. */
  public Iterator<? extends RetainedBatch> retain(ColumnVector[] vectors, int rowCount) {
    return retain(
        DenseBatch.copyOf(
                schema,
                rowCount,
                (column, room) ->
                    DenseColumn.copyOf(column, vectors[column.ordinal()], rowCount, room))
            .<InputBatch>map(dense -> dense)
            .orElseGet(
                () ->
                    new InputBatch.RowStream(new ColumnarBatch(vectors, rowCount).rowIterator())));
  }

  /** Returns columns of numbers, which nothing will overwrite, in forms that can be kept. */
  public Iterator<? extends RetainedBatch> retain(List<ArrowColumn> columns) {
    return retain(
        DenseBatch.copyOf(
                schema,
                columns.get(0).rows(),
                (column, room) -> DenseColumn.viewOf(column, columns.get(column.ordinal())))
            .<InputBatch>map(dense -> dense)
            .orElseGet(() -> new InputBatch.RowStream(ArrowColumn.toRows(columns))));
  }

  /** Returns a batch's rows, of which each may overwrite the one before. */
  public Iterator<UnsafeRow> rows(InputBatch batch) {
    return batch instanceof RowPage page
        ? page.rows()
        : RowIterators.map(batch.rows(), this::unsafe);
  }

  /** Returns a batch's rows, which stay valid. */
  public Iterator<UnsafeRow> lastingRows(RetainedBatch batch) {
    return batch instanceof RowPage page
        ? page.rows()
        : RowIterators.map(rows(batch), UnsafeRow::copy);
  }

  private UnsafeRow unsafe(InternalRow row) {
    if (row instanceof UnsafeRow already) {
      return already;
    }
    if (projection == null) {
      projection = UnsafeProjection.create(schema);
    }
    return projection.apply(row);
  }
}
