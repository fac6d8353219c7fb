package io.sparkcollectives.internal.common;

import java.io.IOException;

/** A {@link Runnable} that reads or writes. */
@FunctionalInterface
public interface IoAction {
  void run() throws IOException;
}
