package io.sparkcollectives.internal.cudf;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.Table;
import io.sparkcollectives.internal.accelerator.Accelerator.SpillableTable;
import io.sparkcollectives.internal.columnar.ArrowColumn;
import io.sparkcollectives.internal.columnar.ArrowType;
import io.sparkcollectives.internal.columnar.BatchCodec;
import io.sparkcollectives.internal.columnar.ColumnProfile;
import io.sparkcollectives.internal.columnar.ColumnUpload;
import io.sparkcollectives.internal.columnar.NumericColumn;
import io.sparkcollectives.internal.columnar.RetainedBatch;
import io.sparkcollectives.internal.columnar.RowIterators;
import io.sparkcollectives.internal.reduce.BatchTotals;
import io.sparkcollectives.internal.reduce.Operand;
import io.sparkcollectives.internal.reduce.ReducibleBatch;
import java.util.Iterator;
import java.util.List;
import java.util.OptionalInt;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;

/** Numbers, and arrays of them, that stay in the Accelerator's memory. It has at least one row. */
final class AcceleratorBatch implements ReducibleBatch {
  /** A reduction needs several times the memory of the numbers that it takes at once. */
  private static final int REDUCED_AT_ONCE = 1 << 22;

  private record ColumnFacts(long nullCount, OptionalInt denseWidth, long bytes) {}

  private final SpillableTable table;
  private final StructType schema;
  private final int rowCount;
  private final List<ColumnFacts> columns;
  private boolean kept;

  private AcceleratorBatch(SpillableTable table, StructType schema, int rowCount) {
    this.table = table;
    this.schema = schema;
    this.rowCount = rowCount;
    this.columns =
        table.read(whole -> CudfTables.columns(whole).map(AcceleratorBatch::factsOf).toList());
  }

  static AcceleratorBatch takeOver(ColumnarBatch batch, StructType schema) {
    int rowCount = batch.numRows();
    SpillableTable table = new SpillableTable(batch);
    try {
      return new AcceleratorBatch(table, schema, rowCount);
    } catch (Throwable e) {
      table.close();
      throw e;
    }
  }

  private static ColumnFacts factsOf(ColumnVector column) {
    long nulls = column.getNullCount();
    return new ColumnFacts(
        nulls, nulls > 0 ? OptionalInt.empty() : widthOf(column), column.getDeviceMemorySize());
  }

  private static OptionalInt widthOf(ColumnVector column) {
    if (!column.getType().isNestedType()) {
      return OptionalInt.of(1);
    }
    try (ResourceScope scope = new ResourceScope()) {
      ColumnView numbers = scope.own(column.getChildColumnView(0));
      ColumnVector lengths = scope.own(column.countElements());
      int width = scope.own(lengths.min()).getInt();
      // Then the rows lie end to end, from the first number on.
      boolean dense =
          numbers.getNullCount() == 0
              && width == scope.own(lengths.max()).getInt()
              && numbers.getRowCount() == width * column.getRowCount();
      return dense ? OptionalInt.of(width) : OptionalInt.empty();
    }
  }

  @Override
  public int rowCount() {
    return rowCount;
  }

  @Override
  public long bytes() {
    return columns.stream().mapToLong(ColumnFacts::bytes).sum();
  }

  @Override
  public OptionalInt denseWidth(int ordinal) {
    return columns.get(ordinal).denseWidth();
  }

  @Override
  public long nullCount(int ordinal) {
    return columns.get(ordinal).nullCount();
  }

  @Override
  public Iterator<RetainedBatch> onHost() {
    BatchCodec codec = new BatchCodec(schema);
    long rowBytes = Math.max(1, bytes() / rowCount);
    Iterator<List<ArrowColumn>> pieces =
        inSlices(
            ArrowTransfer.BATCH_BYTES / rowBytes,
            (whole, slice) ->
                IntStream.range(0, columns.size())
                    .mapToObj(i -> download(whole, slice, i))
                    .toList());
    return RowIterators.flatMap(pieces, codec::retain);
  }

  private ArrowColumn download(Table whole, Slice slice, int ordinal) {
    try (ColumnVector rows = slice.of(whole.getColumn(ordinal))) {
      ArrowType type = ArrowType.of(schema.apply(ordinal).dataType()).orElseThrow();
      return ArrowTransfer.download(type, rows);
    }
  }

  @Override
  public void describeTo(ColumnProfile profile) {
    int ordinal = profile.column().ordinal();
    if (denseWidth(ordinal).isPresent()) {
      profile.addDense(denseWidth(ordinal).getAsInt());
    } else if (profile.column().shape() == NumericColumn.Shape.SCALAR) {
      profile.addNull();
    } else {
      onHost().forEachRemaining(piece -> piece.describeTo(profile));
    }
  }

  @Override
  public void addTo(ColumnUpload upload) {
    int ordinal = upload.column().ordinal();
    long count = (long) rowCount * denseWidth(ordinal).orElseThrow();
    if (!upload.takesDeviceMemory()) {
      onHost().forEachRemaining(piece -> piece.addTo(upload));
    } else if (count > 0) {
      table.<Boolean>read(
          whole -> {
            try (ResourceScope scope = new ResourceScope()) {
              ColumnView numbers = numbersOf(scope, whole.getColumn(ordinal));
              upload.addFromDevice(numbers.getData().getAddress(), count);
              return true;
            }
          });
    }
  }

  private static ColumnView numbersOf(ResourceScope scope, ColumnView column) {
    return column.getType().isNestedType() ? scope.own(column.getChildColumnView(0)) : column;
  }

  @Override
  public Iterator<BatchTotals> reduce(Operand operand) {
    int width =
        operand.isScalars()
            ? operand.columns().size()
            : denseWidth(operand.columns().get(0).ordinal()).orElseThrow();
    return inSlices(
        REDUCED_AT_ONCE / width, (whole, slice) -> reduce(operand, width, whole, slice));
  }

  private static BatchTotals reduce(Operand operand, int width, Table whole, Slice slice) {
    DType word = CudfReduction.wordType(operand);
    try (ResourceScope scope = new ResourceScope()) {
      ColumnVector[] words =
          operand.columns().stream()
              .map(column -> scope.own(slice.of(whole.getColumn(column.ordinal()))))
              .map(rows -> scope.own(numbersOf(scope, rows).castTo(word)))
              .toArray(ColumnVector[]::new);
      DeviceMatrix matrix =
          words.length == 1
              ? DeviceMatrix.ofRows(scope, words[0], width)
              : new DeviceMatrix(scope, scope.own(ColumnVector.concatenate(words)), width);
      return new CudfReduction(scope, operand).of(matrix);
    }
  }

  private record Slice(int first, int end) {
    ColumnVector of(ColumnView column) {
      return column.subVector(first, end);
    }
  }

  /** Between slices the batch may be spilled, and other tasks get the GPU. */
  private <T> Iterator<T> inSlices(long rowsEach, BiFunction<Table, Slice, T> work) {
    int step = (int) Math.max(1, Math.min(rowCount, rowsEach));
    return RowIterators.numbered(
        (rowCount - 1) / step + 1,
        index -> {
          int first = index * step;
          Slice slice = new Slice(first, first + Math.min(step, rowCount - first));
          return table.read(whole -> work.apply(whole, slice));
        });
  }

  @Override
  public void keep() {
    kept = true;
  }

  boolean isKept() {
    return kept;
  }

  @Override
  public void close() {
    table.close();
  }
}
