package io.sparkcollectives.examples.cli;

/** A failure whose message says all that a user needs, so that no stack trace is shown. */
public class ExampleException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  public ExampleException(String message) {
    super(message);
  }
}
