package io.sparkcollectives.internal.linalg;

import io.sparkcollectives.internal.columnar.ColumnUpload;
import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.columnar.NumericColumn;
import io.sparkcollectives.internal.columnar.RetainedBatch;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.memory.Arena;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.Function;
import org.apache.spark.sql.catalyst.InternalRow;

/** Blocks that are copied to the device together, and freed together. */
final class Segment implements AutoCloseable {
  private final Blas blas;
  private final int firstRow;
  private final int rows;
  private final int width;
  private final List<FeatureBlock> blocks = new ArrayList<>();
  private final List<Doubles> owned = new ArrayList<>();

  private Segment(Blas blas, int firstRow, int rows, int width) {
    this.blas = blas;
    this.firstRow = firstRow;
    this.rows = rows;
    this.width = width;
  }

  /** Takes over dense rows that are on the device. */
  static Segment of(Blas blas, Doubles values, int width, List<Doubles> columns) {
    Segment segment = new Segment(blas, 0, values.length() / width, width);
    segment.owned.add(values);
    segment.owned.addAll(columns);
    segment.cutDense(values, columns);
    return segment;
  }

  /** Copies batches, whose first column has the features. */
  static Segment load(
      Blas blas,
      List<RetainedBatch> batches,
      List<NumericColumn> schema,
      int firstRow,
      int width,
      boolean sparse) {
    Arena arena = RankContext.of(blas.comm()).arena();
    int rows = batches.stream().mapToInt(RetainedBatch::rowCount).sum();
    Segment segment = new Segment(blas, firstRow, rows, width);
    List<Doubles> columns = new ArrayList<>();
    for (NumericColumn column : schema.subList(1, schema.size())) {
      columns.add(segment.upload(arena, batches, column, rows));
    }
    if (sparse) {
      segment.cutSparse(schema.get(0), InputBatch.rowsOf(batches.iterator()), columns);
    } else {
      segment.cutDense(segment.upload(arena, batches, schema.get(0), (long) rows * width), columns);
    }
    return segment;
  }

  private Doubles upload(
      Arena arena, List<RetainedBatch> batches, NumericColumn column, long length) {
    Doubles target = blas.allocate(length);
    owned.add(target);
    ColumnUpload.runInto(arena, List.of(column), List.of(target.buffer()), batches.iterator());
    return target;
  }

  private void cutDense(Doubles values, List<Doubles> columns) {
    cut(
        columns,
        part -> {
          Doubles own = values.slice((part.firstRow() - firstRow) * width, part.count() * width);
          return blas.onGpu() ? new GpuBlock(part, own) : new HostBlock(part, own);
        });
  }

  private void cutSparse(NumericColumn vectors, Iterator<InternalRow> from, List<Doubles> columns) {
    cut(
        columns,
        part -> {
          Csr own = Csr.read(vectors, from, part.count());
          return blas.onGpu() ? new GpuBlock(part, own) : new HostBlock(part, own);
        });
  }

  private void cut(List<Doubles> columns, Function<FeatureBlock.Rows, FeatureBlock> newBlock) {
    int step = maxBlockRows(blas);
    for (int first = 0; first < rows; first += step) {
      int from = first;
      int count = Math.min(step, rows - first);
      List<Doubles> parts = columns.stream().map(column -> column.slice(from, count)).toList();
      blocks.add(
          newBlock.apply(new FeatureBlock.Rows(blas, firstRow + first, count, width, parts)));
    }
  }

  static int maxBlockRows(Blas blas) {
    return blas.onGpu() ? GpuBlock.MAX_ROWS : HostBlock.MAX_ROWS;
  }

  List<FeatureBlock> blocks() {
    return blocks;
  }

  @Override
  public void close() {
    blocks.forEach(FeatureBlock::close);
    owned.forEach(Doubles::close);
  }
}
