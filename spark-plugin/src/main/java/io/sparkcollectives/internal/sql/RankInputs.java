package io.sparkcollectives.internal.sql;

import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.columnar.RetainedBatch;
import io.sparkcollectives.internal.columnar.RowIterators;
import io.sparkcollectives.internal.executor.RankInput;
import java.util.Iterator;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;

/** Opens a rank's input, so that its session sees each batch or row that is read. */
final class RankInputs {
  private RankInputs() {}

  static Iterator<InputBatch> open(RankInput<InputBatch> input) {
    return RowIterators.map(input.get(), batch -> counted(batch, input));
  }

  private static InputBatch counted(InputBatch batch, RankInput<?> input) {
    if (batch instanceof RetainedBatch whole) {
      input.count(whole.rowCount(), whole.bytes());
      return batch;
    }
    return new InputBatch.RowStream(
        RowIterators.map(
            input.watch(batch.rows()),
            row -> {
              input.count(1, row instanceof UnsafeRow unsafe ? unsafe.getSizeInBytes() : 0);
              return row;
            }));
  }
}
