package io.sparkcollectives.internal.columnar;

import java.util.Optional;

/** A batch that stays as it is, and can be read again. */
public interface RetainedBatch extends InputBatch {
  int rowCount();

  long heapBytes();

  /** Returns its size, wherever it lies. */
  default long bytes() {
    return heapBytes();
  }

  /** Returns the bytes from which {@link BatchCodec#decode} makes it, if it lies in such. */
  default Optional<byte[]> encoded() {
    return Optional.empty();
  }

  @Override
  default InputBatch checking(Runnable check) {
    return this;
  }

  /** Shows the rows to the profile of one of their columns. */
  void describeTo(ColumnProfile profile);

  /** Adds the rows to the upload of one of their columns, which must be dense. */
  void addTo(ColumnUpload upload);
}
