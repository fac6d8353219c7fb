package io.sparkcollectives.testing;

import java.io.IOException;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/** Files through which a test and its executors, all on one host, tell each other things. */
public record MarkerFiles(String directory) implements Serializable {
  private static final Duration DEADLINE = Duration.ofMinutes(2);

  public MarkerFiles(Path directory) {
    this(directory.toString());
  }

  public void set(String name, Object value) {
    try {
      Path draft =
          Files.writeString(Files.createTempFile(Path.of(directory), "draft", ""), "" + value);
      Files.move(draft, Path.of(directory, name), StandardCopyOption.ATOMIC_MOVE);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public boolean has(String name) {
    return Files.exists(Path.of(directory, name));
  }

  public String await(String name) {
    awaitTrue("the marker " + name, () -> has(name));
    try {
      return Files.readString(Path.of(directory, name));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public static void awaitTrue(String what, BooleanSupplier condition) {
    long began = System.nanoTime();
    while (!condition.getAsBoolean()) {
      if (System.nanoTime() - began > DEADLINE.toNanos()) {
        throw new AssertionError("Gave up waiting for " + what);
      }
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(5));
    }
  }
}
