package io.sparkcollectives.internal.cudf;

import ai.rapids.cudf.BaseDeviceMemoryBuffer;
import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.DeviceMemoryBuffer;
import ai.rapids.cudf.Scalar;
import ai.rapids.cudf.Table;
import io.sparkcollectives.internal.accelerator.Accelerator;
import io.sparkcollectives.internal.columnar.ArrowBuilder;
import io.sparkcollectives.internal.columnar.ArrowType;
import io.sparkcollectives.internal.columnar.MlVectors;
import io.sparkcollectives.internal.columnar.NumericColumn;
import io.sparkcollectives.internal.storage.RowBatchIterator;
import io.sparkcollectives.internal.storage.RowStore;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/** Makes a table of a shard: dense columns are views of its buffers, and the others are copies. */
public record ShardTable(RowStore store) {
  public Table build() {
    StructType schema = store.schema();
    if (schema.isEmpty()) {
      throw new IllegalArgumentException("A cuDF table needs a column, but this shard has none.");
    }
    checkSize(store.rowCount(), "The shard has %d rows");
    List<ArrowType> types = Arrays.stream(schema.fields()).map(ShardTable::typeOf).toList();
    CudfRuntime.enter(store.resources().arena().device().ordinal());
    // Uploads may wait for other ranks, which must not happen under the Accelerator's semaphore.
    IntStream.range(0, types.size()).filter(this::canShare).forEach(store::column);
    return Accelerator.onGpu(() -> build(types));
  }

  private Table build(List<ArrowType> types) {
    try (ResourceScope scope = new ResourceScope()) {
      int[] copied = IntStream.range(0, types.size()).filter(i -> !canShare(i)).toArray();
      ColumnVector[] columns = new ColumnVector[types.size()];
      if (copied.length > 0) {
        Table copies = scope.own(copy(copied, types));
        for (int i = 0; i < copied.length; i++) {
          columns[copied[i]] = copies.getColumn(i);
        }
      }
      for (int i = 0; i < columns.length; i++) {
        if (columns[i] == null) {
          columns[i] = scope.own(share(i, types.get(i)));
        }
      }
      return new Table(columns);
    }
  }

  private static ArrowType typeOf(StructField field) {
    DataType type =
        MlVectors.isVector(field.dataType())
            ? DataTypes.createArrayType(DataTypes.DoubleType)
            : field.dataType();
    return ArrowType.of(type)
        .orElseThrow(
            () ->
                new IllegalArgumentException(
                    "cuDF has no type for column '%s', which is %s. Drop or cast it first."
                        .formatted(field.name(), type.simpleString())));
  }

  private static void checkSize(long count, String what) {
    if (count >= Integer.MAX_VALUE) {
      throw new IllegalArgumentException(
          what.formatted(count) + ", but cuDF holds under 2^31. Work through Shard.batches.");
    }
  }

  /** A smallint's buffer is wider than its cuDF column. */
  private boolean canShare(int ordinal) {
    return store.isDense(ordinal)
        && store.rowCount() * store.width(ordinal) > 0
        && NumericColumn.find(store.schema(), ordinal).orElseThrow().kind()
            != NumericColumn.NumberType.SHORT;
  }

  private ColumnVector share(int ordinal, ArrowType type) {
    int rows = (int) store.rowCount();
    int width = store.width(ordinal);
    checkSize((long) rows * width, "A column has %d elements");
    DeviceMemoryBuffer data = CudfRuntime.borrow(store.column(ordinal));
    Optional<Long> noNulls = Optional.of(0L);
    if (type.children().isEmpty()) {
      return new ColumnVector(ArrowTransfer.typeOf(type), rows, noNulls, data, null, null);
    }
    DType element = ArrowTransfer.typeOf(type.children().get(0));
    try (data;
        ColumnView child = new ColumnView(element, (long) rows * width, noNulls, data, null)) {
      long[] children = {child.getNativeView()};
      return new ColumnVector(
          DType.LIST, rows, noNulls, null, null, offsets(rows, width), List.of(), children);
    }
  }

  private static DeviceMemoryBuffer offsets(int rows, int width) {
    try (Scalar zero = Scalar.fromInt(0);
        Scalar step = Scalar.fromInt(width);
        ColumnVector offsets = ColumnVector.sequence(zero, step, rows + 1)) {
      BaseDeviceMemoryBuffer data = offsets.getData();
      return data.sliceWithCopy(0, data.getLength());
    }
  }

  private Table copy(int[] ordinals, List<ArrowType> types) {
    boolean[] isVector = new boolean[types.size()];
    for (int ordinal : ordinals) {
      isVector[ordinal] = MlVectors.isVector(store.schema().apply(ordinal).dataType());
    }
    try (ResourceScope scope = new ResourceScope()) {
      List<Table> parts = new ArrayList<>();
      int[] vectors = Arrays.stream(ordinals).filter(i -> isVector[i]).toArray();
      RowBatchIterator batches = new RowBatchIterator(store, ArrowTransfer.BATCH_BYTES, vectors);
      do {
        Iterator<UnsafeRow> rows = batches.hasNext() ? batches.next() : Collections.emptyIterator();
        parts.add(scope.own(ArrowTransfer.upload(toArrow(ordinals, types, isVector, rows))));
      } while (batches.hasNext());
      return CudfTables.concatenate(parts);
    }
  }

  private static List<ArrowBuilder> toArrow(
      int[] ordinals, List<ArrowType> types, boolean[] isVector, Iterator<UnsafeRow> rows) {
    List<ArrowBuilder> builders =
        Arrays.stream(ordinals).mapToObj(i -> new ArrowBuilder(types.get(i))).toList();
    rows.forEachRemaining(
        row -> {
          for (int i = 0; i < ordinals.length; i++) {
            if (isVector[ordinals[i]] && !row.isNullAt(ordinals[i])) {
              builders.get(i).addList(MlVectors.toArray(MlVectors.struct(row, ordinals[i])));
            } else {
              builders.get(i).add(row, ordinals[i]);
            }
          }
        });
    return builders;
  }
}
