package io.sparkcollectives.internal.columnar;

import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import org.apache.spark.sql.catalyst.InternalRow;

/** A run of rows, in whichever form they came. */
public interface InputBatch {
  /** Returns the rows. Each may overwrite the one before. */
  Iterator<? extends InternalRow> rows();

  /** Returns the rows as dense columns, if they are such and that costs less than reading rows. */
  default Optional<DenseBatch> dense() {
    return Optional.empty();
  }

  /** Returns this batch, with a check after each row that has yet to be computed. */
  default InputBatch checking(Runnable check) {
    return new RowStream(
        RowIterators.map(
            rows(),
            row -> {
              check.run();
              return row;
            }));
  }

  /** Rows that are computed as they are read, which they can be only once. */
  record RowStream(Iterator<? extends InternalRow> rows) implements InputBatch {}

  /** Returns the rows of all batches. Each may overwrite the one before. */
  static Iterator<InternalRow> rowsOf(Iterator<? extends InputBatch> batches) {
    return RowIterators.flatMap(batches, InputBatch::rows);
  }

  /** Returns the batches, with copies in place of those on a GPU. */
  static Iterator<InputBatch> onHost(Iterator<InputBatch> batches) {
    return RowIterators.flatMap(
        batches,
        batch ->
            batch instanceof DeviceBatch onDevice ? onDevice.onHost() : List.of(batch).iterator());
  }

  /** Returns all of some rows as one {@link RowStream}. */
  static Iterator<InputBatch> ofRows(Iterator<? extends InternalRow> rows) {
    return List.<InputBatch>of(new RowStream(rows)).iterator();
  }
}
