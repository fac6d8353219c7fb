package io.sparkcollectives.group;

import org.jspecify.annotations.Nullable;

/**
 * A recovery or a failure, with its texts cut to a length that may be kept.
 *
 * @param nanos the group's age when it was decided
 * @param trace of the exception, if a rank's own code threw one
 */
public record Incident(
    long nanos, Verdict.Kind kind, String message, String flightTable, String trace) {
  private static final int MAX_CHARS = 8000;

  static Incident of(long nanos, Verdict verdict, String flightTable, @Nullable Fault thrown) {
    return new Incident(
        nanos,
        verdict.kind(),
        Texts.cut(verdict.message(), MAX_CHARS),
        Texts.cut(flightTable, MAX_CHARS),
        thrown == null ? "" : Texts.cut(thrown.trace(), MAX_CHARS));
  }
}
