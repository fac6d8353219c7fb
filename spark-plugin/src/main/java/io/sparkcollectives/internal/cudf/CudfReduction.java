package io.sparkcollectives.internal.cudf;

import ai.rapids.cudf.BinaryOp;
import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.HostColumnVector;
import ai.rapids.cudf.Scalar;
import ai.rapids.cudf.SegmentedReductionAggregation;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.internal.accelerator.Accelerator;
import io.sparkcollectives.internal.memory.Arena;
import io.sparkcollectives.internal.reduce.BatchTotals;
import io.sparkcollectives.internal.reduce.DeviceReducer;
import io.sparkcollectives.internal.reduce.Moments;
import io.sparkcollectives.internal.reduce.Operand;
import io.sparkcollectives.internal.reduce.RunningTotalKind;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.Map;
import java.util.Optional;

/** Reduces one batch of an operand with cuDF, by the rules of {@link RunningTotalKind}. */
record CudfReduction(ResourceScope scope, Operand operand) {
  static DeviceReducer uploadingTo(Arena arena) {
    return (operand, batch) -> {
      CudfRuntime.enter(arena.device().ordinal());
      return Accelerator.onGpu(
          () -> {
            try (ResourceScope scope = new ResourceScope()) {
              DeviceMatrix matrix = DeviceMatrix.upload(scope, arena, batch, wordType(operand));
              return new CudfReduction(scope, operand).of(matrix);
            }
          });
    };
  }

  static DType wordType(Operand operand) {
    return operand.needs().floating() ? DType.FLOAT64 : DType.INT64;
  }

  /** The GPU is done with the matrix when this returns or throws. */
  BatchTotals of(DeviceMatrix matrix) {
    try {
      Map<RunningTotalKind, ColumnView> terms = new EnumMap<>(RunningTotalKind.class);
      Map<RunningTotalKind, long[]> totals = new EnumMap<>(RunningTotalKind.class);
      for (RunningTotalKind statistic : operand.statistics()) {
        // The minimum and the maximum have the same terms.
        ColumnView input =
            terms.computeIfAbsent(
                statistic == RunningTotalKind.MAX ? RunningTotalKind.MIN : statistic,
                each -> terms(scope, each, matrix.values()));
        ColumnVector reduced = matrix.reduce(input, aggregation(statistic.op()));
        totals.put(
            statistic, words(scope.own(reduced.replaceNulls(scope.own(identity(statistic))))));
      }
      return new BatchTotals(
          totals,
          operand.needs().moments() ? Optional.of(moments(scope, matrix)) : Optional.empty());
    } finally {
      CudfRuntime.finishWork();
    }
  }

  private ColumnView terms(ResourceScope scope, RunningTotalKind statistic, ColumnVector values) {
    if (statistic.type().isFloating()) {
      return scope.own(values.castTo(DType.FLOAT64));
    }
    if (operand.needs().floating()) {
      return keys(scope, values);
    }
    return statistic.shift() == 0
        ? values
        : shift(scope, values, BinaryOp.SHIFT_RIGHT, statistic.shift());
  }

  /** Returns longs that are ordered as Spark orders the doubles. */
  private static ColumnView keys(ResourceScope scope, ColumnVector doubles) {
    Scalar nan = scope.own(Scalar.fromDouble(Double.NaN));
    ColumnVector oneNan = scope.own(scope.own(doubles.isNan()).ifElse(nan, doubles));
    ColumnView bits = scope.own(oneNan.bitCastTo(DType.INT64));
    ColumnView sign = shift(scope, bits, BinaryOp.SHIFT_RIGHT, Long.SIZE - 1);
    ColumnView flip = shift(scope, sign, BinaryOp.SHIFT_RIGHT_UNSIGNED, 1);
    return scope.own(bits.bitXor(flip, DType.INT64));
  }

  private static ColumnView shift(ResourceScope scope, ColumnView longs, BinaryOp op, long bits) {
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

  private static Scalar identity(RunningTotalKind statistic) {
    return statistic.type().isFloating()
        ? Scalar.fromDouble(Double.longBitsToDouble(statistic.identity()))
        : Scalar.fromLong(statistic.identity());
  }

  /** Two passes over distances from each element's least value, which keeps them small. */
  private static Moments moments(ResourceScope scope, DeviceMatrix matrix) {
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
    return Arrays.stream(words(column)).mapToDouble(Double::longBitsToDouble).toArray();
  }

  private static long[] words(ColumnVector column) {
    try (HostColumnVector host = column.copyToHost()) {
      long[] words = new long[(int) host.getRowCount()];
      host.getData().asByteBuffer().asLongBuffer().get(words);
      return words;
    }
  }
}
