package io.sparkcollectives.examples.peers;

/** One rank's use of a library that can sum floats across the group. */
interface Library extends AutoCloseable {
  String name();

  /** Readies a buffer of this size, and checks one sum of it. */
  void prepare(int count);

  /** Returns the seconds that so many sums take, each waited for. */
  double time(int calls);

  @Override
  void close();
}
