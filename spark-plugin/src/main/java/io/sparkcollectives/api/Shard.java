package io.sparkcollectives.api;

import java.util.Iterator;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.StructType;

/**
 * The input rows of one rank. The shard owns all that it returns, until the rank's output is
 * exhausted. No method talks to other ranks, so ranks need not agree on which ones they call.
 */
public interface Shard extends AutoCloseable {
  /** Returns the number of rows on this rank, which may be zero. */
  long rowCount();

  /** Returns the schema of the rows. */
  StructType schema();

  /** Returns the rows, from the first. It may be called again. */
  Iterator<Row> rows();

  /**
   * Returns a column of numbers, or of arrays or vectors of them, as a borrowed, read-only buffer
   * on this rank's device, row-major. Closing it frees nothing. A sparse vector is filled with
   * zeros.
   *
   * <p>Types map to {@link ElementType}s of the same size, but for {@code smallint}, which becomes
   * {@code INT32}.
   *
   * @throws IllegalArgumentException if there is no such column, or it holds another type, nulls or
   *     rows of unequal length
   */
  Buffer column(String name);

  /**
   * Returns a column of MLlib vectors without their zeros: what a sparse one stores, and the other
   * elements of a dense one.
   *
   * @throws IllegalArgumentException if there is no such column, or it holds another type, nulls or
   *     vectors of unequal length
   */
  default SparseColumn sparseColumn(String name) {
    throw new UnsupportedOperationException("This shard was not made by spark-collectives.");
  }

  /**
   * Returns the elements in each row of a column: 1 for a number. It is the same on all ranks, even
   * those with no rows, and 0 for an array column with no rows on any rank.
   *
   * @throws IllegalArgumentException if there is no such column, or rows differ in length
   */
  int width(String name);

  /**
   * Returns the rows as consecutive smaller shards, for data that is larger than the device. Each
   * holds at most {@code maxBytes}, or else one row. A batch is closed when the next is taken, and
   * the last when another pass begins.
   *
   * <p>Ranks may have different numbers of batches, and an empty rank has none. A sparse vector
   * counts by what it stores, so its {@link #column} can take more.
   */
  Iterable<Shard> batches(long maxBytes);

  /**
   * Frees the rows and columns before the rank ends, as a loop over {@link
   * Communicator#allGather(Shard)} should. A second call does nothing.
   */
  @Override
  void close();
}
