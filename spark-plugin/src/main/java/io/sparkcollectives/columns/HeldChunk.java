package io.sparkcollectives.columns;

import java.util.Optional;

/** A chunk that stays as it is on the heap, and can be read again. */
public abstract class HeldChunk implements Chunk {
  abstract int rowCount();

  abstract long heapBytes();

  /** Shows the rows to the profile of one of their columns. */
  abstract void describeTo(ColumnProfile profile);

  /** Adds the rows to the upload of one of their columns, which must be dense. */
  abstract void addTo(ColumnUpload upload);

  @Override
  public final Optional<HeldChunk> hold(long maxBytes) {
    return Optional.of(this);
  }
}
