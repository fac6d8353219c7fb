package io.sparkcollectives.examples.cli;

/** The command line is wrong. */
public final class UsageException extends ExampleException {
  private static final long serialVersionUID = 1L;

  public UsageException(String message) {
    super(message);
  }
}
