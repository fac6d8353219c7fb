package io.sparkcollectives.examples.cuda;

import java.util.concurrent.CompletableFuture;
import org.bytedeco.javacpp.Loader;

/** Loads the bindings of NVIDIA's libraries. */
final class Bindings {
  private Bindings() {}

  /** On another thread: if Spark interrupts a class's loading, the executor can never use it. */
  static void load(Class<?> library) {
    CompletableFuture.runAsync(() -> Loader.load(library), body -> new Thread(body).start()).join();
  }
}
