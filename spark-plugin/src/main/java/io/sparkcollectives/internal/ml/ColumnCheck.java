package io.sparkcollectives.internal.ml;

import java.io.Serializable;
import java.util.function.DoublePredicate;

/**
 * What a column beside the features may hold. None may hold a null.
 *
 * @param role such as "label"
 * @param rule ends the sentence "Each label must be"
 */
public record ColumnCheck(String role, String rule, ValueTest test) implements Serializable {
  public static final ColumnCheck WEIGHT =
      new ColumnCheck("weight", "finite and not negative", w -> w >= 0 && Double.isFinite(w));

  /** Says whether a value is allowed. */
  public interface ValueTest extends DoublePredicate, Serializable {}
}
