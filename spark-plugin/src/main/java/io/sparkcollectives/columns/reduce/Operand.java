package io.sparkcollectives.columns.reduce;

import io.sparkcollectives.columns.NumericColumn;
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
  public record Needs(boolean floating, Set<Lane> lanes, boolean moments) implements Serializable {
    Needs and(Needs other) {
      Set<Lane> both = EnumSet.noneOf(Lane.class);
      both.addAll(lanes);
      both.addAll(other.lanes);
      return new Needs(floating, both, moments || other.moments);
    }
  }

  NumericColumn first() {
    return columns.get(0);
  }

  boolean isScalars() {
    return first().shape() == NumericColumn.Shape.SCALAR;
  }

  /** Returns the lanes in an order that is the same on all ranks. */
  public List<Lane> lanes() {
    return needs.lanes().stream().sorted().toList();
  }
}
