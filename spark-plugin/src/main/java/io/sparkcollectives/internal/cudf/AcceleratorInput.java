package io.sparkcollectives.internal.cudf;

import io.sparkcollectives.internal.accelerator.Accelerator;
import io.sparkcollectives.internal.columnar.DeviceBatch;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.jspecify.annotations.Nullable;

/** A task's batches from the Accelerator, but for the empty ones. It closes them all. */
final class AcceleratorInput implements Iterator<DeviceBatch> {
  private final Iterator<ColumnarBatch> source;
  private final StructType schema;
  private final List<AcceleratorBatch> kept = new ArrayList<>();
  private @Nullable AcceleratorBatch latest;
  private boolean taken = true;

  AcceleratorInput(Iterator<ColumnarBatch> source, StructType schema) {
    this.source = source;
    this.schema = schema;
    Accelerator.atTaskEnd(
        () -> {
          leaveLatest();
          kept.forEach(AcceleratorBatch::close);
        });
  }

  @Override
  public boolean hasNext() {
    if (taken) {
      leaveLatest();
      try {
        readNext();
      } finally {
        // The Accelerator's operators take the semaphore, and leave it to their reader to release.
        Accelerator.leaveGpu();
      }
    }
    return !taken;
  }

  private void readNext() {
    while (taken && source.hasNext()) {
      ColumnarBatch batch = source.next();
      if (batch.numRows() == 0) {
        batch.close();
      } else {
        latest = AcceleratorBatch.takeOver(batch, schema);
        taken = false;
      }
    }
  }

  private void leaveLatest() {
    if (latest != null && latest.isKept()) {
      kept.add(latest);
    } else if (latest != null) {
      latest.close();
    }
    latest = null;
  }

  @Override
  public DeviceBatch next() {
    if (!hasNext() || latest == null) {
      throw new NoSuchElementException();
    }
    taken = true;
    return latest;
  }
}
