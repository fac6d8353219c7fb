package io.sparkcollectives.api;

/**
 * How the ranks' elements are combined. All ranks of a call must use the same one.
 *
 * <p>Both backends follow NCCL's rules: integers wrap around on overflow, and {@link #MIN} and
 * {@link #MAX} give NaN only where every rank has NaN. For Spark SQL's rules, use {@link
 * Reduction}.
 */
public enum ReduceOp {
  SUM,
  PRODUCT,
  MIN,
  MAX,
  /** The mean over ranks, for floating types only. */
  AVG
}
