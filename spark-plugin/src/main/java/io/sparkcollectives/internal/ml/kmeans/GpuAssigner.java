package io.sparkcollectives.internal.ml.kmeans;

import static io.sparkcollectives.internal.linalg.CudaKernel.BLOCK_THREADS;
import static io.sparkcollectives.internal.linalg.CudaKernel.WARP_THREADS;

import io.sparkcollectives.internal.linalg.Blas;
import io.sparkcollectives.internal.linalg.CudaKernel;
import io.sparkcollectives.internal.linalg.Doubles;
import io.sparkcollectives.internal.linalg.GpuBlock;
import org.jspecify.annotations.Nullable;

/**
 * Assigns rows on a GPU. No sum uses atomic additions, so a round gives the same bits each time.
 */
final class GpuAssigner implements BlockAssigner {
  private final CudaKernel pick;
  private final CudaKernel markClusters;
  private final CudaKernel addCounts;
  private final Doubles scratch;

  /** Borrows room for at least one number for each row of a block. */
  GpuAssigner(Blas blas, Doubles scratch) {
    pick = blas.kernel(GpuAssigner.class, "assign.cu", "pick");
    markClusters = blas.kernel(GpuAssigner.class, "assign.cu", "mark_clusters");
    addCounts = blas.kernel(GpuAssigner.class, "assign.cu", "add_counts");
    this.scratch = scratch;
  }

  @Override
  public void pick(Assignment rows, Centers centers, int before, Doubles products) {
    GpuBlock block = (GpuBlock) rows.block();
    pick.launch(
        (long) block.rows() * WARP_THREADS,
        block.rows(),
        block.width(),
        block.offsets(),
        block.indices(),
        block.values(),
        rows.scales(),
        centers.count(),
        centers.values(),
        centers.squaredNorms(),
        before,
        products,
        BlockAssigner.rounding(block.width()),
        rows.labels(),
        rows.distances());
  }

  /** Multiplies the rows by a matrix that has each one's weight in its cluster's column. */
  @Override
  public void addRows(Assignment rows, @Nullable Doubles weights, int k, Doubles sums) {
    int count = rows.block().rows();
    int width = rows.block().width();
    int step = scratch.length() / count;
    for (int first = 0; first < k; first += step) {
      int clusters = Math.min(step, k - first);
      markClusters.launch(
          (long) count * clusters,
          count,
          first,
          clusters,
          rows.labels(),
          weights,
          rows.scales(),
          scratch);
      rows.block().addTransposed(scratch, clusters, sums.slice(first * width, clusters * width));
    }
  }

  @Override
  public void addCounts(
      Assignment rows, @Nullable Doubles weights, Doubles lastLabels, int k, Doubles counts) {
    addCounts.launch(
        (k + 2L) * BLOCK_THREADS,
        rows.block().rows(),
        k,
        rows.labels(),
        lastLabels,
        weights,
        rows.distances(),
        counts);
  }
}
