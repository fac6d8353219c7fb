package io.sparkcollectives.internal.reduce;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.internal.columnar.InputBatch;
import java.math.BigDecimal;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ReductionPlanTest {
  private static ReductionPlan plan(Reduction reduction, String type, boolean ansi) {
    return new ReductionPlan(
        List.of(reduction), StructType.fromDDL("x " + type), new int[] {0}, ansi);
  }

  @ParameterizedTest
  @ValueSource(strings = {"string", "boolean", "date", "array<string>", "array<array<int>>"})
  void otherTypesThanNumbersAreRefused(String type) {
    assertThatThrownBy(() -> plan(Reduction.max("x"), type, true))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContainingAll("max(x) needs numbers", "column 'x' is " + type, "Cast");
  }

  @Test
  void decimalsThatCannotBeExactAreRefusedWithTheCast() {
    assertThatThrownBy(() -> plan(Reduction.sum("x"), "array<decimal(19,2)>", true))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContainingAll("cannot be exact", "array<double>", "array<decimal(18,2)>");
    assertThatThrownBy(() -> plan(Reduction.variance("x"), "decimal(5,2)", true))
        .hasMessageEndingWith("which is decimal(5,2). Cast it to double.");
  }

  /** Returns the sum of 2^doublings equal rows, by merging partial totals with themselves. */
  private static InternalRow sumOfCopies(String type, boolean ansi, Object value, int doublings) {
    ReductionPlan plan = plan(Reduction.sum("x"), type, ansi);
    InternalRow row = new GenericInternalRow(new Object[] {value});
    InternalRow partial =
        TaskReducer.onHost(plan)
            .addBatches(InputBatch.ofRows(List.of(row).iterator()), () -> {})
            .partial()
            .orElseThrow();
    for (int i = 0; i < doublings; i++) {
      partial =
          TaskReducer.onHost(plan)
              .addPartials(List.of(partial, partial).iterator(), () -> {})
              .partial()
              .orElseThrow();
    }
    HostTotals totals = new HostTotals(plan.operands().get(0), 1);
    totals.merge(partial.getStruct(1, HostTotals.SCHEMA.length()));
    return plan.result(totals.rows, List.of(totals));
  }

  @ParameterizedTest
  @ValueSource(longs = {999_999_999_999_999_999L, -123_456_789_012_345_677L, -1})
  void aDecimalSumOfBillionsOfRowsIsExact(long unscaled) {
    InternalRow sum = sumOfCopies("decimal(18,3)", true, Decimal.apply(unscaled, 18, 3), 33);

    assertThat(sum.getDecimal(0, 28, 3).toJavaBigDecimal())
        .isEqualTo(BigDecimal.valueOf(unscaled, 3).multiply(BigDecimal.valueOf(1L << 33)));
  }

  @Test
  void aDecimalSumPastItsPrecisionIsAnErrorOrNull() {
    Decimal nine = Decimal.apply(9, 1, 0);

    assertThat(sumOfCopies("decimal(1,0)", false, nine, 34).isNullAt(0)).isTrue();
    assertThatThrownBy(() -> sumOfCopies("decimal(1,0)", true, nine, 34))
        .isInstanceOf(ArithmeticException.class)
        .hasMessageContaining("sum(x) overflows decimal(11,0)");
  }

  @Test
  void intsOverflowExactlyAtTheEdgeOfLong() {
    assertThat(sumOfCopies("int", true, Integer.MIN_VALUE, 32).getLong(0))
        .isEqualTo(Long.MIN_VALUE);
    assertThatThrownBy(() -> sumOfCopies("int", true, 1 << 30, 33))
        .hasMessageContaining("sum(x) overflows bigint");
    assertThatThrownBy(() -> sumOfCopies("int", true, 0, 43))
        .hasMessageContaining("at most 2^42 rows");
  }
}
