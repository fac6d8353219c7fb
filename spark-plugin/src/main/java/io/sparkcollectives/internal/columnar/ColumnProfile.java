package io.sparkcollectives.internal.columnar;

import io.sparkcollectives.internal.columnar.NumericColumn.NumberType;
import io.sparkcollectives.internal.columnar.NumericColumn.Shape;
import java.util.Optional;
import org.apache.spark.sql.catalyst.InternalRow;

/** What loading has shown of one numeric column, and so whether it can be one dense buffer. */
public final class ColumnProfile {
  private final NumericColumn column;
  private final LengthRange lengths;
  private boolean hasNulls;
  private boolean hasSparse;

  public ColumnProfile(NumericColumn column, LengthRange lengths) {
    this.column = column;
    this.lengths = lengths;
  }

  public NumericColumn column() {
    return column;
  }

  public LengthRange lengths() {
    return lengths;
  }

  /** Notes rows that have so many numbers each, and no null. */
  public void addDense(int width) {
    if (column.shape() != Shape.SCALAR) {
      lengths.add(width);
    }
  }

  public void addNull() {
    hasNulls = true;
  }

  public void add(InternalRow row) {
    if (row.isNullAt(column.ordinal())) {
      hasNulls = true;
    } else if (column.shape() != Shape.SCALAR) {
      lengths.add(column.length(row));
      hasSparse |= column.isSparse(row);
      hasNulls = hasNulls || UnsafeArrays.hasNulls(column.elements(row));
    }
  }

  public int width() {
    return column.shape() == Shape.SCALAR ? 1 : lengths.common(column.name());
  }

  /** Returns why the column cannot be a buffer, and what to do, if that is so. */
  public Optional<String> obstacle() {
    if (column.kind() == NumberType.DECIMAL) {
      return Optional.of("decimals. Cast it to " + column.typeWith("double") + " first.");
    }
    if (hasNulls) {
      return Optional.of("nulls. Drop or fill them first, or read Shard.rows.");
    }
    return Optional.empty();
  }

  public boolean isDense() {
    return obstacle().isEmpty() && !hasSparse && lengths.areEqual();
  }
}
