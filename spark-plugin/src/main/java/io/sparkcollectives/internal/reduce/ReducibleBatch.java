package io.sparkcollectives.internal.reduce;

import io.sparkcollectives.internal.columnar.DeviceBatch;
import java.util.Iterator;
import java.util.OptionalInt;

/** A batch that is reduced on the GPU on which it lies. */
public interface ReducibleBatch extends DeviceBatch {
  /** Returns how many numbers each row has in a column, unless they differ or any is null. */
  OptionalInt denseWidth(int ordinal);

  long nullCount(int ordinal);

  /** Reduces scalars, or dense arrays that are not empty, some rows at a time. */
  Iterator<BatchTotals> reduce(Operand operand);
}
