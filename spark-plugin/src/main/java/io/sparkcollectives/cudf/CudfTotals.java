package io.sparkcollectives.cudf;

import static java.util.Objects.requireNonNull;

import ai.rapids.cudf.BinaryOp;
import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.HostColumnVector;
import ai.rapids.cudf.Scalar;
import ai.rapids.cudf.SegmentedReductionAggregation;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.columns.reduce.DeviceTotals;
import io.sparkcollectives.columns.reduce.Lane;
import io.sparkcollectives.columns.reduce.Matrix;
import io.sparkcollectives.columns.reduce.Moments;
import io.sparkcollectives.columns.reduce.Operand;
import io.sparkcollectives.memory.Arena;
import io.sparkcollectives.memory.NativeBuffer;
import java.util.EnumMap;
import java.util.Map;
import java.util.Optional;

/** Reduces an operand's batches with cuDF, by the rules of {@link Lane}. Totals stay on the GPU. */
final class CudfTotals implements DeviceTotals {
  private final Arena arena;
  private final Operand operand;
  private final Map<Lane, ColumnVector> totals = new EnumMap<>(Lane.class);

  CudfTotals(Arena arena, Operand operand) {
    this.arena = arena;
    this.operand = operand;
  }

  @Override
  public Optional<Moments> add(Matrix batch) {
    CudfRuntime.enter(arena.device().ordinal());
    try (Scope scope = new Scope()) {
      DeviceMatrix matrix = new DeviceMatrix(scope, arena, batch, operand.needs().floating());
      Map<Lane, ColumnView> terms = new EnumMap<>(Lane.class);
      for (Lane lane : operand.lanes()) {
        // The minimum and the maximum have the same terms.
        ColumnView input =
            terms.computeIfAbsent(
                lane == Lane.MAX ? Lane.MIN : lane, each -> terms(scope, each, matrix.values()));
        ColumnVector reduced = matrix.reduce(input, aggregation(lane.op()));
        merge(lane, reduced.replaceNulls(scope.own(identity(lane))));
      }
      Optional<Moments> moments =
          operand.needs().moments() ? Optional.of(moments(scope, matrix)) : Optional.empty();
      CudfRuntime.finishWork();
      return moments;
    }
  }

  private ColumnView terms(Scope scope, Lane lane, ColumnVector values) {
    if (lane.type().isFloating()) {
      return scope.own(values.castTo(DType.FLOAT64));
    }
    if (operand.needs().floating()) {
      return keys(scope, values);
    }
    return lane.shift() == 0 ? values : shift(scope, values, BinaryOp.SHIFT_RIGHT, lane.shift());
  }

  /** Returns longs that are ordered as Spark orders the doubles. */
  private static ColumnView keys(Scope scope, ColumnVector doubles) {
    Scalar nan = scope.own(Scalar.fromDouble(Double.NaN));
    ColumnVector oneNan = scope.own(scope.own(doubles.isNan()).ifElse(nan, doubles));
    ColumnView bits = scope.own(oneNan.bitCastTo(DType.INT64));
    ColumnView sign = shift(scope, bits, BinaryOp.SHIFT_RIGHT, Long.SIZE - 1);
    ColumnView flip = shift(scope, sign, BinaryOp.SHIFT_RIGHT_UNSIGNED, 1);
    return scope.own(bits.bitXor(flip, DType.INT64));
  }

  private static ColumnView shift(Scope scope, ColumnView longs, BinaryOp op, long bits) {
    return scope.own(longs.binaryOp(op, scope.own(Scalar.fromLong(bits)), DType.INT64));
  }

  private static SegmentedReductionAggregation aggregation(ReduceOp op) {
    return switch (op) {
      case MIN -> SegmentedReductionAggregation.min();
      case MAX -> SegmentedReductionAggregation.max();
      case PRODUCT -> SegmentedReductionAggregation.product();
      default -> SegmentedReductionAggregation.sum();
    };
  }

  private static Scalar identity(Lane lane) {
    return lane.type().isFloating()
        ? Scalar.fromDouble(Double.longBitsToDouble(lane.identity()))
        : Scalar.fromLong(lane.identity());
  }

  /** Takes over a batch's totals. */
  private void merge(Lane lane, ColumnVector batch) {
    ColumnVector before = totals.remove(lane);
    if (before == null) {
      totals.put(lane, batch);
      return;
    }
    BinaryOp op =
        switch (lane.op()) {
          case MIN -> BinaryOp.NULL_MIN;
          case MAX -> BinaryOp.NULL_MAX;
          case PRODUCT -> BinaryOp.MUL;
          default -> BinaryOp.ADD;
        };
    try (before;
        batch) {
      totals.put(lane, before.binaryOp(op, batch, before.getType()));
    }
  }

  /** Two passes over distances from each element's least value, which keeps them small. */
  private static Moments moments(Scope scope, DeviceMatrix matrix) {
    SegmentedReductionAggregation sum = SegmentedReductionAggregation.sum();
    ColumnVector values = scope.own(matrix.values().castTo(DType.FLOAT64));
    ColumnVector ones = scope.own(scope.own(values.isNotNull()).castTo(DType.FLOAT64));
    ColumnVector counts = matrix.reduce(ones, sum);
    ColumnVector pivots = matrix.reduce(values, SegmentedReductionAggregation.min());
    ColumnVector distances = matrix.subtract(values, pivots);
    ColumnVector offsets = scope.own(matrix.reduce(distances, sum).div(counts, DType.FLOAT64));
    ColumnVector deviations = matrix.subtract(distances, offsets);
    ColumnVector squares = matrix.reduce(scope.own(deviations.mul(deviations, DType.FLOAT64)), sum);
    ColumnVector means = scope.own(pivots.add(offsets, DType.FLOAT64));
    return new Moments(download(counts), download(means), download(squares));
  }

  /** A null's value is undefined. It belongs to an element whose count is 0. */
  private static double[] download(ColumnVector column) {
    try (HostColumnVector host = column.copyToHost()) {
      double[] values = new double[(int) host.getRowCount()];
      host.getData().asByteBuffer().asDoubleBuffer().get(values);
      return values;
    }
  }

  @Override
  public void copyTo(Lane lane, NativeBuffer target) {
    target.copyFromCudf(requireNonNull(totals.get(lane)).getData().getAddress());
  }

  @Override
  public void close() {
    totals.values().forEach(ColumnVector::close);
    totals.clear();
  }
}
