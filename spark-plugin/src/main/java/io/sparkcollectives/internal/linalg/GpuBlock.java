package io.sparkcollectives.internal.linalg;

import static io.sparkcollectives.internal.linalg.CudaKernel.BLOCK_THREADS;
import static io.sparkcollectives.internal.linalg.CudaKernel.WARP_THREADS;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.ElementType;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A block in a GPU's memory. A sparse one is there twice, by rows and by columns, so that neither
 * product needs atomic additions, whose order would change the result from run to run.
 */
public final class GpuBlock extends FeatureBlock {
  /** This bounds what a pass needs for each row's results. */
  static final int MAX_ROWS = 1 << 17;

  /** The most centered numbers that exist at once: 128 MiB. */
  private static final int MAX_CENTERED = 1 << 24;

  /**
   * The rows of a sparse block, or its columns.
   *
   * @param numbers which each one is, or null if none is left out
   * @param threads how many work on each: a power of two, up to a warp
   */
  private record SparseLines(
      int count,
      @Nullable Buffer numbers,
      Buffer offsets,
      Buffer indices,
      Doubles values,
      int threads) {}

  private final List<Buffer> owned = new ArrayList<>();
  private final Doubles values;
  private final @Nullable SparseLines byRow;
  private final @Nullable SparseLines byColumn;

  GpuBlock(Rows rows, Doubles dense) {
    super(rows);
    values = dense;
    byRow = null;
    byColumn = null;
  }

  GpuBlock(Rows rows, Csr sparse) {
    super(rows);
    Csr.Transposed transposed = sparse.transpose(width());
    byRow = upload(sparse, null);
    byColumn = upload(transposed.entries(), upload(transposed.columns()));
    values = byRow.values;
  }

  private SparseLines upload(Csr lines, @Nullable Buffer numbers) {
    Doubles entries = blas.copyOf(lines.values());
    owned.add(entries.buffer());
    int threads =
        Integer.highestOneBit(Math.max(1, Math.min(WARP_THREADS, lines.longestRow() / 4)));
    return new SparseLines(
        lines.rows(), numbers, upload(lines.offsets()), upload(lines.indices()), entries, threads);
  }

  private Buffer upload(int[] numbers) {
    Buffer copy = blas.comm().allocate(ElementType.INT32, numbers.length);
    owned.add(copy);
    copy.copyFrom(numbers);
    return copy;
  }

  @Override
  public boolean isSparse() {
    return byRow != null;
  }

  @Override
  public Doubles values() {
    return values;
  }

  /** Returns where each row's entries start and the last row's end, or null if they are dense. */
  public @Nullable Buffer offsets() {
    return byRow == null ? null : byRow.offsets;
  }

  /** Returns each entry's column, or null if the rows are dense. */
  public @Nullable Buffer indices() {
    return byRow == null ? null : byRow.indices;
  }

  @Override
  void multiplySparse(Doubles w, int k, Doubles out) {
    out.slice(0, rows() * k).clear();
    addProduct(requireNonNull(byRow), k, w, 1, width(), out, k, 1);
  }

  @Override
  void addTransposedSparse(Doubles m, int k, Doubles sums) {
    addProduct(requireNonNull(byColumn), k, m, k, 1, sums, 1, width());
  }

  private void addProduct(
      SparseLines lines,
      int k,
      Doubles in,
      int inDown,
      int inAcross,
      Doubles out,
      int outDown,
      int outAcross) {
    kernel("add_sparse_product")
        .launch(
            (long) lines.count * k * lines.threads,
            lines.count,
            k,
            lines.threads,
            lines.numbers,
            lines.offsets,
            lines.indices,
            lines.values,
            in,
            inDown,
            inAcross,
            out,
            outDown,
            outAcross);
  }

  @Override
  void addDeviations(Doubles center, @Nullable Doubles weights, Doubles sums) {
    CudaKernel kernel = kernel("add_deviations");
    if (byColumn == null) {
      kernel.launch(
          (long) width() * BLOCK_THREADS,
          rows(),
          width(),
          null,
          null,
          null,
          values,
          weights,
          center,
          sums);
    } else {
      kernel.launch(
          (long) byColumn.count * BLOCK_THREADS,
          rows(),
          width(),
          byColumn.numbers,
          byColumn.offsets,
          byColumn.indices,
          byColumn.values,
          weights,
          center,
          sums);
    }
  }

  /**
   * Adds the sum of w (x - center)' (x - center) over the rows x to {@code gram}. Sparse rows are
   * filled, a few at a time, which at the widths that a Gram matrix allows costs a GPU little.
   */
  void addGram(Doubles center, @Nullable Doubles weights, Doubles gram) {
    int step = Math.min(rows(), MAX_CENTERED / width());
    try (Doubles centered = blas.allocate((long) step * width())) {
      for (int first = 0; first < rows(); first += step) {
        int count = Math.min(step, rows() - first);
        kernel("center_rows")
            .launch(
                (long) count * WARP_THREADS,
                first,
                count,
                width(),
                offsets(),
                indices(),
                values,
                weights,
                center,
                centered);
        BlasMatrix x = new BlasMatrix(centered, count, width());
        blas.multiply(1, x.transpose(), x, 1, new BlasMatrix(gram, width(), width()));
      }
    }
  }

  private CudaKernel kernel(String name) {
    return blas.kernel(GpuBlock.class, "blocks.cu", name);
  }

  @Override
  void close() {
    owned.forEach(Buffer::close);
  }
}
