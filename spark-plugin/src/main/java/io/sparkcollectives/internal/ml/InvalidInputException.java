package io.sparkcollectives.internal.ml;

/**
 * Says that no model can be fitted to the rows. If all ranks of a {@link Fit} throw it at the same
 * point, the stage ends well, and the driver throws a plain {@link IllegalArgumentException}.
 */
public final class InvalidInputException extends IllegalArgumentException {
  private static final long serialVersionUID = 1L;

  public InvalidInputException(String message) {
    super(message);
  }
}
