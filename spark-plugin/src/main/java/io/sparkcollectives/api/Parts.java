package io.sparkcollectives.api;

/** One part from each rank, end to end in rank order. The caller owns it and closes it. */
public interface Parts extends AutoCloseable {
  /** Returns all parts as one buffer, which is valid until this is closed. */
  Buffer buffer();

  /** Returns the number of elements from each rank. */
  long[] counts();

  /** Returns one rank's part, as a slice of {@link #buffer}. */
  Buffer from(int rank);

  /** Frees the buffer. A second call does nothing. */
  @Override
  void close();
}
