package io.sparkcollectives.internal.columnar;

import java.util.Iterator;
import org.apache.spark.sql.catalyst.InternalRow;

/** A batch in GPU memory. Its source closes it before it reads the next, unless it is kept. */
public interface DeviceBatch extends RetainedBatch, AutoCloseable {
  /** Makes it last until it is closed, or its task ends. */
  void keep();

  /** Returns copies of its rows, a piece at a time. It gives the same pieces each time. */
  Iterator<RetainedBatch> onHost();

  @Override
  default Iterator<InternalRow> rows() {
    return InputBatch.rowsOf(onHost());
  }

  @Override
  default long heapBytes() {
    return 0;
  }

  @Override
  void close();
}
