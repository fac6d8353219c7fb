package io.sparkcollectives.internal.cudf;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.DeviceMemoryBuffer;
import ai.rapids.cudf.Scalar;
import ai.rapids.cudf.SegmentedReductionAggregation;
import ai.rapids.cudf.Table;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.internal.columnar.ValidityMasks;
import io.sparkcollectives.internal.memory.Arena;
import io.sparkcollectives.internal.memory.NativeBuffer;
import io.sparkcollectives.internal.reduce.OperandBatch;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A batch on the GPU, turned so that each element's values are one segment to reduce. */
final class DeviceMatrix {
  private final ResourceScope scope;
  private final ColumnVector values;
  private final int rows;
  private final ColumnVector segments;
  private @Nullable ColumnVector elementOfValue;

  /** Takes the values of one element after those of another. The scope owns all memory. */
  DeviceMatrix(ResourceScope scope, ColumnVector values, int width) {
    this.scope = scope;
    this.values = values;
    this.rows = (int) values.getRowCount() / width;
    this.segments = scope.own(ColumnVector.sequence(number(0), number(rows), width + 1));
  }

  /** Takes the values of one row after those of another. */
  static DeviceMatrix ofRows(ResourceScope scope, ColumnVector byRow, int width) {
    DeviceMatrix unturned = new DeviceMatrix(scope, byRow, width);
    return unturned.rows == 1 || width == 1
        ? unturned
        : new DeviceMatrix(scope, unturned.transposed(width), width);
  }

  private ColumnVector transposed(int width) {
    ColumnVector row = scope.own(index().mod(number(rows), DType.INT32));
    ColumnVector start = scope.own(row.mul(number(width), DType.INT32));
    return gather(values, scope.own(start.add(elementOfValue(), DType.INT32)));
  }

  private Scalar number(int value) {
    return scope.own(Scalar.fromInt(value));
  }

  private ColumnVector index() {
    return scope.own(ColumnVector.sequence(number(0), (int) values.getRowCount()));
  }

  private ColumnVector elementOfValue() {
    if (elementOfValue == null) {
      elementOfValue = scope.own(index().div(number(rows), DType.INT32));
    }
    return elementOfValue;
  }

  static DeviceMatrix upload(ResourceScope scope, Arena arena, OperandBatch batch, DType type) {
    DeviceMemoryBuffer data = upload(scope, arena, batch.words(), batch.size());
    long nullCount = batch.nulls().cardinality();
    DeviceMemoryBuffer validity = null;
    if (nullCount > 0) {
      long[] mask = ValidityMasks.of(batch.nulls(), batch.size());
      validity = upload(scope, arena, mask, mask.length);
    }
    ColumnVector byRow =
        new ColumnVector(type, batch.size(), Optional.of(nullCount), data, validity, null);
    return ofRows(scope, scope.own(byRow), batch.width());
  }

  private static DeviceMemoryBuffer upload(
      ResourceScope scope, Arena arena, long[] words, int count) {
    NativeBuffer buffer = scope.own(arena.allocate(ElementType.INT64, count));
    buffer.copyFrom(Buffer.wrap(words).slice(0, count));
    return CudfRuntime.borrow(buffer);
  }

  ColumnVector values() {
    return values;
  }

  /** Reduces each element's terms. It is null where all of them are. */
  ColumnVector reduce(ColumnView terms, SegmentedReductionAggregation how) {
    return scope.own(terms.segmentedReduce(segments, how));
  }

  /** Returns the terms, each less the value that {@code byElement} has for its element. */
  ColumnVector subtract(ColumnVector terms, ColumnVector byElement) {
    return scope.own(terms.sub(gather(byElement, elementOfValue()), DType.FLOAT64));
  }

  private ColumnVector gather(ColumnVector from, ColumnView places) {
    return scope.own(scope.own(new Table(from)).gather(places)).getColumn(0);
  }
}
