package io.sparkcollectives.internal.reduce;

/** Copies batches to a GPU, and reduces them there. */
public interface DeviceReducer {
  /** The batch is not empty. */
  BatchTotals reduce(Operand operand, OperandBatch batch);
}
