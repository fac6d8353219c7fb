package io.sparkcollectives.internal.reduce;

import io.sparkcollectives.internal.columnar.LengthRange;
import io.sparkcollectives.internal.columnar.MlVectors;
import io.sparkcollectives.internal.columnar.NumericColumn;
import io.sparkcollectives.internal.columnar.UnsafeArrays;
import java.util.BitSet;
import java.util.List;
import java.util.function.Consumer;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.jspecify.annotations.Nullable;

/** Reduces one operand over a stream of rows, a batch at a time, on the host or on a device. */
final class OperandAccumulator {
  /** What the fastest cache of a core holds with ease. */
  private static final int SLICE_WORDS = 1 << 10;

  /** Past this, adding a row where it lies is quicker than copying it into a batch, or to a GPU. */
  private static final int WIDE_WORDS = 1 << 15;

  private final Operand operand;
  private final List<RunningTotalKind> statistics;
  private final int batchWords;
  private final @Nullable DeviceReducer device;
  private final LengthRange lengths = new LengthRange();
  private @Nullable HostTotals totals;
  private @Nullable OperandBatch batch;
  private long[] scratch = new long[0];
  private boolean usedDevice;
  private long sparseRows;

  /** In how many of the sparse rows each element is stored. */
  private long[] stored = new long[0];

  OperandAccumulator(Operand operand, int batchWords, @Nullable DeviceReducer device) {
    this.operand = operand;
    this.statistics = operand.statistics();
    this.batchWords = batchWords;
    this.device = device;
  }

  LengthRange lengths() {
    return lengths;
  }

  /** Gives the totals of scalars their width and counts of nulls, even if there was no row. */
  void expectScalars() {
    lengths.add(operand.columns().size());
    totals().nulls();
  }

  boolean usedDevice() {
    return usedDevice;
  }

  boolean hasNullElements() {
    return totals != null && totals.nulls != null;
  }

  /** Returns the totals on the host, or throws if the lengths so far differ. */
  HostTotals totals() {
    int width = lengths.common(operand.first().name());
    if (totals == null) {
      totals = new HostTotals(operand, width);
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
    HostTotals sofar = totals();
    sofar.rows++;
    if (operand.needs().coMoments()) {
      addPairs(row);
    }
    if (column.isSparse(row)) {
      addSparse(MlVectors.indices(MlVectors.struct(row, column.ordinal())), column.elements(row));
      return;
    }
    if (batch == null) {
      // A wide row with nulls is a batch by itself, so that all rows are added in their order.
      batch = new OperandBatch(sofar.width, isWide() ? 1 : batchWords);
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

  private void addPairs(InternalRow row) {
    CoMoments pairs = totals().coMoments();
    NumericColumn column = operand.first();
    ArrayData elements = column.denseElements(row);
    double[] values = new double[elements.numElements()];
    BitSet nulls = new BitSet();
    for (int i = 0; i < values.length; i++) {
      if (elements.isNullAt(i)) {
        nulls.set(i);
      } else {
        long word = column.word(elements, i);
        values[i] = column.isFloating() ? Double.longBitsToDouble(word) : (double) word;
      }
    }
    pairs.add(values, nulls);
  }

  private boolean isWide() {
    return totals().width > WIDE_WORDS;
  }

  /** Adds another accumulator's {@link HostTotals#toRow}. */
  void merge(InternalRow partial) {
    lengths.add(HostTotals.widthOf(partial));
    totals().merge(partial);
  }

  /** Adds a batch where it lies, or returns false if its rows must be added. */
  boolean tryAdd(ReducibleBatch batch) {
    List<NumericColumn> columns = operand.columns();
    int width =
        operand.isScalars()
            ? columns.size()
            : batch.denseWidth(operand.first().ordinal()).orElse(0);
    if (width == 0 || operand.needs().coMoments()) {
      return false;
    }
    lengths.add(width);
    totals().rows += batch.rowCount();
    for (int i = 0; i < columns.size(); i++) {
      long nulls = batch.nullCount(columns.get(i).ordinal());
      if (nulls > 0) {
        totals().nulls()[i] += nulls;
      }
    }
    if (hasWork()) {
      batch.reduce(operand).forEachRemaining(this::merge);
    }
    return true;
  }

  private boolean hasWork() {
    return !statistics.isEmpty() || operand.needs().moments();
  }

  private void merge(BatchTotals batch) {
    HostTotals sofar = totals();
    batch
        .statistics()
        .forEach((kind, terms) -> kind.merge(sofar.statistic(kind), 0, terms, 0, sofar.width));
    batch.moments().ifPresent(moments -> sofar.moments().merge(moments));
    usedDevice = true;
  }

  private void reduce(OperandBatch rows) {
    HostTotals sofar = totals();
    rows.nulls().stream().forEach(index -> sofar.nulls()[index % sofar.width]++);
    if (device != null && hasWork() && rows.size() > 0 && !isWide()) {
      merge(device.reduce(operand, rows));
    } else if (rows.size() > 0 && rows.nulls().isEmpty()) {
      addWholeRows(rows);
    } else {
      reduceOnHost(rows.words(), rows.size(), rows::forEachRun);
    }
    rows.clear();
  }

  private void addWholeRows(OperandBatch rows) {
    HostTotals sofar = totals();
    for (RunningTotalKind statistic : statistics) {
      long[] terms = terms(statistic, rows.words(), rows.size());
      statistic.mergeRows(sofar.statistic(statistic), terms, rows.rows());
    }
    if (operand.needs().moments() && sofar.moments().isEven()) {
      sofar.moments().addRows(terms(RunningTotalKind.SUM, rows.words(), rows.size()), rows.rows());
    } else {
      addMoments(rows.words(), rows.size(), rows::forEachRun);
    }
  }

  private void reduceOnHost(long[] words, int size, Consumer<OperandBatch.RowRun> runs) {
    for (RunningTotalKind statistic : statistics) {
      long[] sofar = totals().statistic(statistic);
      long[] terms = terms(statistic, words, size);
      runs.accept((element, index, count) -> statistic.merge(sofar, element, terms, index, count));
    }
    addMoments(words, size, runs);
  }

  private void addMoments(long[] words, int size, Consumer<OperandBatch.RowRun> runs) {
    if (operand.needs().moments()) {
      Moments moments = totals().moments();
      long[] terms = terms(RunningTotalKind.SUM, words, size);
      runs.accept(
          (element, index, count) -> {
            for (int i = 0; i < count; i++) {
              moments.merge(element + i, 1, Double.longBitsToDouble(terms[index + i]), 0);
            }
          });
    }
  }

  private long[] terms(RunningTotalKind statistic, long[] words, int size) {
    return statistic.terms(words, size, operand.needs().floating(), this::scratch);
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
        && operand.first().kind() == NumericColumn.NumberType.DOUBLE
        && statistics.equals(List.of(RunningTotalKind.SUM))
        && !operand.needs().moments()) {
      UnsafeArrays.addDoubles(doubles, totals().statistic(RunningTotalKind.SUM));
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
    long[] product =
        statistics.contains(RunningTotalKind.PRODUCT)
            ? totals().statistic(RunningTotalKind.PRODUCT)
            : null;
    long[] zero = {0};
    for (int index : indices) {
      // An earlier row's zero must come first, or the product may overflow before it.
      if (stored[index]++ < sparseRows - 1 && product != null) {
        RunningTotalKind.PRODUCT.merge(product, index, zero, 0, 1);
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
    // In every statistic that a vector has, the term of 0.0 is 0, and one zero counts as much as
    // many.
    long[] zero = {0};
    for (int i = 0; i < stored.length; i++) {
      if (stored[i] < sparseRows) {
        for (RunningTotalKind statistic : statistics) {
          statistic.merge(totals().statistic(statistic), i, zero, 0, 1);
        }
        if (operand.needs().moments()) {
          totals().moments().merge(i, (double) (sparseRows - stored[i]), 0, 0);
        }
      }
    }
  }
}
