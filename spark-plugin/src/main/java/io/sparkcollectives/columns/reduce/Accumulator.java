package io.sparkcollectives.columns.reduce;

import io.sparkcollectives.columns.Lengths;
import io.sparkcollectives.columns.MlVectors;
import io.sparkcollectives.columns.NumericColumn;
import io.sparkcollectives.columns.UnsafeArrays;
import io.sparkcollectives.memory.NativeBuffer;
import java.util.List;
import java.util.function.Consumer;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.jspecify.annotations.Nullable;

/** Reduces one operand over a stream of rows, a batch at a time, on the host or on a device. */
final class Accumulator implements AutoCloseable {
  /** What the fastest cache of a core holds with ease. */
  private static final int SLICE_WORDS = 1 << 10;

  /** Past this, adding a row where it lies is quicker than copying it into a batch, or to a GPU. */
  private static final int WIDE_WORDS = 1 << 15;

  private final Operand operand;
  private final List<Lane> lanes;
  private final int batchWords;
  private final @Nullable DeviceTotals device;
  private final Lengths lengths = new Lengths();
  private @Nullable Totals totals;
  private @Nullable Matrix batch;
  private long[] scratch = new long[0];
  private boolean usedDevice;
  private long sparseRows;

  /** In how many of the sparse rows each element is stored. */
  private long[] stored = new long[0];

  Accumulator(Operand operand, int batchWords, @Nullable DeviceTotals device) {
    this.operand = operand;
    this.lanes = operand.lanes();
    this.batchWords = batchWords;
    this.device = device;
  }

  Lengths lengths() {
    return lengths;
  }

  boolean usedDevice() {
    return usedDevice;
  }

  boolean hasNullElements() {
    return totals != null && totals.nulls != null;
  }

  /** Returns the totals on the host, or throws if the lengths so far differ. */
  Totals totals() {
    int width = lengths.common(operand.first().name());
    if (totals == null) {
      totals = new Totals(operand, width);
    }
    return totals;
  }

  void add(InternalRow row) {
    NumericColumn column = operand.first();
    boolean scalars = operand.isScalars();
    if (!scalars && row.isNullAt(column.ordinal())) {
      return;
    }
    lengths.add(scalars ? operand.columns().size() : column.length(row));
    Totals sofar = totals();
    sofar.rows++;
    if (column.isSparse(row)) {
      addSparse(MlVectors.indices(MlVectors.struct(row, column.ordinal())), column.elements(row));
      return;
    }
    if (batch == null) {
      // A wide row with nulls is a batch by itself, so that all rows are added in their order.
      batch = new Matrix(sofar.width, isWide() ? 1 : batchWords);
    }
    if (scalars) {
      batch.addScalars(operand.columns(), row);
    } else {
      ArrayData elements = column.elements(row);
      if (isWide() && !UnsafeArrays.hasNulls(elements)) {
        addWide(elements);
      } else {
        batch.addArray(column, elements);
      }
    }
    if (batch.isFull()) {
      reduce(batch);
    }
  }

  private boolean isWide() {
    return totals().width > WIDE_WORDS;
  }

  /** Adds another accumulator's {@link Totals#toRow}. */
  void merge(InternalRow partial) {
    lengths.add(Totals.widthOf(partial));
    totals().merge(partial);
  }

  private void reduce(Matrix rows) {
    Totals sofar = totals();
    rows.nulls().stream().forEach(index -> sofar.nulls()[index % sofar.width]++);
    if (device != null && rows.size() > 0 && !isWide()) {
      device.add(rows).ifPresent(moments -> sofar.moments().merge(moments));
      usedDevice = true;
    } else {
      reduceOnHost(rows.words(), rows.size(), rows::forEachRun);
    }
    rows.clear();
  }

  private void reduceOnHost(long[] words, int size, Consumer<Matrix.Run> runs) {
    for (Lane lane : lanes) {
      long[] sofar = totals().lane(lane);
      long[] terms = terms(lane, words, size);
      runs.accept((element, index, count) -> lane.merge(sofar, element, terms, index, count));
    }
    if (operand.needs().moments()) {
      Moments moments = totals().moments();
      long[] terms = terms(Lane.SUM, words, size);
      runs.accept(
          (element, index, count) -> {
            for (int i = 0; i < count; i++) {
              moments.merge(element + i, 1, Double.longBitsToDouble(terms[index + i]), 0);
            }
          });
    }
  }

  private long[] terms(Lane lane, long[] words, int size) {
    return lane.terms(words, size, operand.needs().floating(), this::scratch);
  }

  private long[] scratch(int size) {
    if (scratch.length < size) {
      scratch = new long[size];
    }
    return scratch;
  }

  /** Goes through a long row in slices, so that it is fetched from memory only once. */
  private void addWide(ArrayData elements) {
    // A gradient's sum or mean needs no slices, which saves a third of its time.
    if (elements instanceof UnsafeArrayData doubles
        && operand.first().kind() == NumericColumn.Kind.DOUBLE
        && lanes.equals(List.of(Lane.SUM))
        && !operand.needs().moments()) {
      UnsafeArrays.addDoubles(doubles, totals().lane(Lane.SUM));
      return;
    }
    long[] words = new long[Math.min(SLICE_WORDS, elements.numElements())];
    for (int done = 0; done < elements.numElements(); done += words.length) {
      int first = done;
      int count = Math.min(words.length, elements.numElements() - first);
      operand.first().copyWords(elements, first, count, words, 0);
      reduceOnHost(words, count, run -> run.accept(first, 0, count));
    }
  }

  /** Takes time only for what a vector stores. Its zeros are added at the end, all at once. */
  private void addSparse(int[] indices, ArrayData values) {
    if (sparseRows++ == 0) {
      stored = new long[totals().width];
    }
    long[] words = new long[indices.length];
    operand.first().copyWords(values, 0, words.length, words, 0);
    long[] product = lanes.contains(Lane.PRODUCT) ? totals().lane(Lane.PRODUCT) : null;
    long[] zero = {0};
    for (int index : indices) {
      // An earlier row's zero must come first, or the product may overflow before it.
      if (stored[index]++ < sparseRows - 1 && product != null) {
        Lane.PRODUCT.merge(product, index, zero, 0, 1);
      }
    }
    reduceOnHost(
        words,
        words.length,
        run -> {
          for (int i = 0; i < indices.length; i++) {
            run.accept(indices[i], i, 1);
          }
        });
  }

  /** Reduces what is left. No row may be added afterwards. */
  void finish() {
    if (batch != null && batch.rows() > 0) {
      reduce(batch);
    }
    batch = null;
    // In every lane that a vector has, the term of 0.0 is 0, and one zero counts as much as many.
    long[] zero = {0};
    for (int i = 0; i < stored.length; i++) {
      if (stored[i] < sparseRows) {
        for (Lane lane : lanes) {
          lane.merge(totals().lane(lane), i, zero, 0, 1);
        }
        if (operand.needs().moments()) {
          totals().moments().merge(i, (double) (sparseRows - stored[i]), 0, 0);
        }
      }
    }
  }

  /** Writes this rank's whole total of a lane. It changes nothing here, so it can be repeated. */
  void copyTo(Lane lane, NativeBuffer target) {
    if (device == null || !usedDevice) {
      target.copyFrom(totals().lane(lane));
      return;
    }
    device.copyTo(lane, target);
    if (sparseRows > 0) {
      long[] both = target.toLongArray();
      lane.merge(both, 0, totals().lane(lane), 0, both.length);
      target.copyFrom(both);
    }
  }

  @Override
  public void close() {
    if (device != null) {
      device.close();
    }
  }
}
