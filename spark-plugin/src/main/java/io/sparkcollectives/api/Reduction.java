package io.sparkcollectives.api;

import static java.util.Objects.requireNonNull;

import java.io.Serializable;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import org.apache.spark.sql.Column;
import org.jspecify.annotations.Nullable;

/**
 * One column of the result of {@code allReduce}: an immutable description, which holds no data.
 *
 * <p>Results equal Spark SQL's aggregates up to rounding, element by element for arrays. Nulls are
 * skipped, no rows gives null, and NaN is the largest value. Integers sum as {@code long} and
 * overflow as {@code spark.sql.ansi.enabled} says; floats sum as {@code double}.
 */
public final class Reduction implements Serializable {
  private static final long serialVersionUID = 1L;

  /** The aggregate that a reduction computes. */
  public enum Kind {
    SUM,
    PRODUCT,
    MIN,
    MAX,
    MEAN,
    VARIANCE,
    STDDEV,
    COUNT,
    COVARIANCE
  }

  private final Kind kind;
  private final @Nullable String column;
  private final String name;

  /** Only the driver reads it. */
  private final transient @Nullable Column expression;

  private Reduction(Kind kind, @Nullable String column, @Nullable Column expression, String name) {
    this.kind = kind;
    this.column = column;
    this.expression = expression;
    this.name = name;
  }

  private static Reduction of(Kind kind, String column) {
    return new Reduction(kind, column, null, nameOf(kind, requireNonNull(column, "column")));
  }

  private static Reduction of(Kind kind, Column column) {
    String text = requireNonNull(column, "column").toString();
    return new Reduction(kind, text, column, nameOf(kind, text));
  }

  private static String nameOf(Kind kind, String column) {
    return kind.name().toLowerCase(Locale.ROOT) + "(" + column + ")";
  }

  /** Returns the sum of a column over all rows. */
  public static Reduction sum(String column) {
    return of(Kind.SUM, column);
  }

  /** Is {@link #sum(String)} of an expression. */
  public static Reduction sum(Column column) {
    return of(Kind.SUM, column);
  }

  /** Returns the product of a column over all rows, as a {@code double}. */
  public static Reduction product(String column) {
    return of(Kind.PRODUCT, column);
  }

  /** Is {@link #product(String)} of an expression. */
  public static Reduction product(Column column) {
    return of(Kind.PRODUCT, column);
  }

  /** Returns the least value of a column, in the column's own type. */
  public static Reduction min(String column) {
    return of(Kind.MIN, column);
  }

  /** Is {@link #min(String)} of an expression. */
  public static Reduction min(Column column) {
    return of(Kind.MIN, column);
  }

  /** Returns the greatest value of a column, in the column's own type. */
  public static Reduction max(String column) {
    return of(Kind.MAX, column);
  }

  /** Is {@link #max(String)} of an expression. */
  public static Reduction max(Column column) {
    return of(Kind.MAX, column);
  }

  /** Returns the mean of a column, in which each row weighs the same, whatever its rank. */
  public static Reduction mean(String column) {
    return of(Kind.MEAN, column);
  }

  /** Is {@link #mean(String)} of an expression. */
  public static Reduction mean(Column column) {
    return of(Kind.MEAN, column);
  }

  /** Returns the variance of a column as a sample: null for fewer than two values. */
  public static Reduction variance(String column) {
    return of(Kind.VARIANCE, column);
  }

  /** Is {@link #variance(String)} of an expression. */
  public static Reduction variance(Column column) {
    return of(Kind.VARIANCE, column);
  }

  /** Returns the square root of {@link #variance(String)}. */
  public static Reduction stddev(String column) {
    return of(Kind.STDDEV, column);
  }

  /** Is {@link #stddev(String)} of an expression. */
  public static Reduction stddev(Column column) {
    return of(Kind.STDDEV, column);
  }

  /**
   * Returns the covariances of the elements of an array or vector column, as a sample: an {@code
   * array<array<double>>}. Each pair counts the rows in which neither is null.
   */
  public static Reduction covariance(String column) {
    return of(Kind.COVARIANCE, column);
  }

  /** Is {@link #covariance(String)} of an expression. */
  public static Reduction covariance(Column column) {
    return of(Kind.COVARIANCE, column);
  }

  /** Returns the number of rows, under the name {@code count(1)}, as in Spark SQL. */
  public static Reduction count() {
    return new Reduction(Kind.COUNT, null, null, "count(1)");
  }

  /** Returns this reduction under another name. The default is like {@code sum(x)}. */
  public Reduction as(String name) {
    return new Reduction(kind, column, expression, requireNonNull(name, "name"));
  }

  /** Returns the aggregate. */
  public Kind kind() {
    return kind;
  }

  /** Returns the expression, if the reduction was given one and not a name. */
  public Optional<Column> expression() {
    return Optional.ofNullable(expression);
  }

  /**
   * Returns the input column's name or the expression's text, which {@link #count} does not have.
   */
  public Optional<String> column() {
    return Optional.ofNullable(column);
  }

  /**
   * Returns the name of the result's column. That of an expression with no {@link #as} is
   * provisional, until an operator has Spark SQL name it.
   */
  public String name() {
    return name;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Reduction that
        && kind == that.kind
        && Objects.equals(column, that.column)
        && Objects.equals(expression, that.expression)
        && name.equals(that.name);
  }

  @Override
  public int hashCode() {
    return Objects.hash(kind, column, name);
  }

  @Override
  public String toString() {
    String plain = (column == null ? count() : of(kind, column)).name;
    return plain.equals(name) ? name : plain + " AS " + name;
  }
}
