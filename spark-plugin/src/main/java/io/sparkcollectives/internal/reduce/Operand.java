package io.sparkcollectives.internal.reduce;

import io.sparkcollectives.internal.columnar.NumericColumn;
import java.io.Serializable;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;

/**
 * What is reduced as one row of elements: an array or vector column, or all the scalar columns that
 * have the same needs, so that a thousand of them cost no more calls than one.
 */
public record Operand(List<NumericColumn> columns, Needs needs) implements Serializable {
  /** The totals that the reductions of a column are computed from. */
  public record Needs(
      boolean floating, Set<RunningTotalKind> statistics, boolean moments, boolean coMoments)
      implements Serializable {
    Needs and(Needs other) {
      Set<RunningTotalKind> both = EnumSet.noneOf(RunningTotalKind.class);
      both.addAll(statistics);
      both.addAll(other.statistics);
      return new Needs(floating, both, moments || other.moments, coMoments || other.coMoments);
    }
  }

  NumericColumn first() {
    return columns.get(0);
  }

  public boolean isScalars() {
    return first().shape() == NumericColumn.Shape.SCALAR;
  }

  /** Returns the statistics in an order that is the same on all ranks. */
  public List<RunningTotalKind> statistics() {
    return needs.statistics().stream().sorted().toList();
  }
}
