package io.sparkcollectives.transport.tcp;

import io.sparkcollectives.transport.Span;

/** Merges received elements into those that are there. */
@FunctionalInterface
interface Combiner {
  /** Merges as many elements as {@code target} has. It may overwrite those at {@code received}. */
  void merge(Span target, long received);
}
