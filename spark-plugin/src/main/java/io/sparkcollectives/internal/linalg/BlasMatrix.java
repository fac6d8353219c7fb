package io.sparkcollectives.internal.linalg;

/** The start of some numbers as a row-major matrix, or as the transpose of one. */
public record BlasMatrix(Doubles values, int rows, int columns, boolean transposed) {
  public BlasMatrix {
    if (values.length() < (long) rows * columns) {
      throw new IllegalArgumentException(
          "%s cannot hold %d x %d.".formatted(values, rows, columns));
    }
  }

  public BlasMatrix(Doubles values, int rows, int columns) {
    this(values, rows, columns, false);
  }

  public BlasMatrix transpose() {
    return new BlasMatrix(values, columns, rows, !transposed);
  }

  /** Returns the length of a row as it is stored. */
  int stride() {
    return transposed ? rows : columns;
  }

  /** Returns how far an element lies from the one above it. */
  int rowStep() {
    return transposed ? 1 : columns;
  }

  /** Returns where a column begins in the array of the values. */
  int startOf(int column) {
    return values.offset() + (transposed ? column * rows : column);
  }

  /** Returns the number of rows as it is stored. */
  int storedRows() {
    return transposed ? columns : rows;
  }
}
