package io.sparkcollectives.internal.storage;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.columnar.MlVectors;
import io.sparkcollectives.internal.columnar.NumericColumn;
import io.sparkcollectives.internal.columnar.NumericColumn.NumberType;
import io.sparkcollectives.internal.columnar.NumericColumn.Shape;
import java.util.Iterator;
import java.util.NoSuchElementException;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.jspecify.annotations.Nullable;

/** Cuts a store's rows into consecutive runs. Each must be read to its end before the next. */
public final class RowBatchIterator implements Iterator<Iterator<UnsafeRow>> {
  private final Iterator<UnsafeRow> rows;
  private final long maxBytes;
  private final int[] smallintArrays;
  private final int[] denseVectors;
  private @Nullable UnsafeRow ahead;

  /**
   * A run holds at most {@code maxBytes}, both as rows and as dense columns, or else one row. A
   * sparse vector counts by what it stores.
   */
  public RowBatchIterator(RowStore store, long maxBytes) {
    this(store, maxBytes, new int[0]);
  }

  /** Sparse vectors in the columns {@code denseVectors} count with their zeros. */
  public RowBatchIterator(RowStore store, long maxBytes, int[] denseVectors) {
    this.denseVectors = denseVectors;
    this.rows = store.rows();
    this.maxBytes = maxBytes;
    this.smallintArrays =
        NumericColumn.allOf(store.schema()).stream()
            .filter(column -> column.shape() == Shape.ARRAY && column.kind() == NumberType.SHORT)
            .mapToInt(NumericColumn::ordinal)
            .toArray();
    advance();
  }

  private void advance() {
    ahead = rows.hasNext() ? rows.next() : null;
  }

  /** Smallints take more room in a buffer than in a row. */
  private long weight(UnsafeRow row) {
    long bytes = row.getSizeInBytes();
    for (int ordinal : smallintArrays) {
      bytes += row.isNullAt(ordinal) ? 0 : (long) row.getArray(ordinal).numElements() * Short.BYTES;
    }
    for (int ordinal : denseVectors) {
      bytes +=
          row.isNullAt(ordinal)
              ? 0
              : (long) MlVectors.omittedZeros(MlVectors.struct(row, ordinal)) * Double.BYTES;
    }
    return bytes;
  }

  @Override
  public boolean hasNext() {
    return ahead != null;
  }

  @Override
  public Iterator<UnsafeRow> next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    return new Iterator<>() {
      private long bytes;

      @Override
      public boolean hasNext() {
        return ahead != null && (bytes == 0 || weight(ahead) <= maxBytes - bytes);
      }

      @Override
      public UnsafeRow next() {
        if (!hasNext()) {
          throw new NoSuchElementException();
        }
        UnsafeRow row = requireNonNull(ahead);
        bytes += weight(row);
        advance();
        return row;
      }
    };
  }
}
