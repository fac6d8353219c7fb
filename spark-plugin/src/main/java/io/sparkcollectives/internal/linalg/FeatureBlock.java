package io.sparkcollectives.internal.linalg;

import java.util.List;
import java.util.OptionalInt;
import org.jspecify.annotations.Nullable;

/**
 * Some consecutive rows of a {@link FeatureMatrix}, at least one, dense or sparse. Below they are
 * X, and all matrices are row-major. An argument may be longer than it has to be.
 */
public abstract sealed class FeatureBlock permits HostBlock, GpuBlock {
  /**
   * What dense and sparse blocks have alike.
   *
   * @param firstRow the number of the rank's rows that come before these
   * @param columns the other numbers of each row
   */
  record Rows(Blas blas, int firstRow, int count, int width, List<Doubles> columns) {}

  final Blas blas;
  private final Rows rows;

  FeatureBlock(Rows rows) {
    this.blas = rows.blas;
    this.rows = rows;
  }

  public final int firstRow() {
    return rows.firstRow;
  }

  public final int rows() {
    return rows.count;
  }

  public final int width() {
    return rows.width;
  }

  /** Returns these rows' part of a column that was loaded beside the features, counted from 0. */
  public final Doubles column(int index) {
    return rows.columns.get(index);
  }

  /** Returns that of a column that there may not be, such as weights. */
  public final @Nullable Doubles column(OptionalInt index) {
    return index.isPresent() ? column(index.getAsInt()) : null;
  }

  /** Sets {@code out} (rows by k) to X times the transpose of {@code w} (k by width). */
  public final void multiply(Doubles w, int k, Doubles out) {
    BlasMatrix right = new BlasMatrix(w, k, width());
    BlasMatrix result = new BlasMatrix(out, rows(), k);
    if (isSparse()) {
      multiplySparse(w, k, out);
    } else {
      blas.multiply(1, dense(), right.transpose(), 0, result);
    }
  }

  /** Adds the transpose of {@code m} (rows by k) times X to {@code sums} (k by width). */
  public final void addTransposed(Doubles m, int k, Doubles sums) {
    BlasMatrix left = new BlasMatrix(m, rows(), k);
    BlasMatrix result = new BlasMatrix(sums, k, width());
    if (isSparse()) {
      addTransposedSparse(m, k, sums);
    } else {
      blas.multiply(1, left.transpose(), dense(), 1, result);
    }
  }

  private BlasMatrix dense() {
    return new BlasMatrix(values(), rows(), width());
  }

  public abstract boolean isSparse();

  /** Returns the stored entries, row after row. */
  public abstract Doubles values();

  abstract void multiplySparse(Doubles w, int k, Doubles out);

  abstract void addTransposedSparse(Doubles m, int k, Doubles sums);

  /**
   * Adds four rows to {@code sums}. Over each column's stored entries x whose weight w is positive,
   * they are the sums of w (x - center), of w (x - center)^2, of w, and of 1.
   */
  abstract void addDeviations(Doubles center, @Nullable Doubles weights, Doubles sums);

  /** Frees what the block has allocated itself. */
  void close() {}
}
