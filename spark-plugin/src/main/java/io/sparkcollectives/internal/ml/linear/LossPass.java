package io.sparkcollectives.internal.ml.linear;

import static io.sparkcollectives.internal.linalg.CudaKernel.WARP_THREADS;
import static io.sparkcollectives.internal.ml.linear.RowLoss.STATISTICS;

import io.sparkcollectives.internal.linalg.Blas;
import io.sparkcollectives.internal.linalg.Doubles;
import io.sparkcollectives.internal.linalg.FeatureBlock;
import java.util.Arrays;

/**
 * Sums a linear model's loss and its gradient over all ranks' rows. For each block one product
 * gives the margins, the loss turns them into multipliers, and a second product adds to the
 * gradient.
 */
final class LossPass implements AutoCloseable {
  /**
   * What a pass has summed.
   *
   * @param gradient by the coefficients, in their layout
   * @param multipliers the gradient by the offsets
   */
  record LossSums(double[] gradient, double[] multipliers, double[] statistics) {}

  private final LabeledRows rows;
  private final Blas blas;
  private final int outputs;
  private final int coefficients;

  /** The coefficients, and then the offsets. */
  private final Doubles model;

  /** The gradient, the multipliers' sums, and the statistics. */
  private final Doubles sums;

  private final Doubles margins;
  private final Doubles sumsOfWarps;

  /** Allocates, outside any step, for a model that gives each row so many margins. */
  LossPass(LabeledRows rows, int outputs) {
    this.rows = rows;
    this.blas = rows.features().blas();
    this.outputs = outputs;
    long size = outputs * (rows.features().width() + 1L);
    int blockRows = rows.features().maxBlockRows();
    this.model = blas.allocate(size);
    this.sums = blas.allocate(size + STATISTICS);
    this.coefficients = model.length() - outputs;
    this.margins = blas.allocate((long) blockRows * outputs);
    this.sumsOfWarps = blas.allocate(warps(blockRows) * (outputs + (long) STATISTICS));
  }

  /**
   * All ranks call this, inside a step.
   *
   * @param parameters a row of coefficients for each output, and then an offset for each
   */
  LossSums sum(RowLoss loss, double[] parameters) {
    model.set(parameters);
    sums.clear();
    rows.features()
        .forEachBlock(
            block -> {
              block.multiply(model, outputs, margins);
              if (blas.onGpu()) {
                applyOnGpu(loss, block);
              } else {
                applyOnHost(loss, block, parameters);
              }
              block.addTransposed(margins, outputs, sums);
            });
    double[] all = blas.sumOverRanks(sums);
    return new LossSums(
        Arrays.copyOf(all, coefficients),
        Arrays.copyOfRange(all, coefficients, coefficients + outputs),
        Arrays.copyOfRange(all, coefficients + outputs, all.length));
  }

  private void applyOnGpu(RowLoss loss, FeatureBlock block) {
    int columns = outputs + STATISTICS;
    blas.kernel(LossPass.class, "losses.cu", "apply_loss")
        .launch(
            block.rows(),
            loss.kind().code,
            loss.first(),
            loss.second(),
            block.rows(),
            outputs,
            model.slice(coefficients, outputs),
            rows.labels(block),
            rows.weights(block),
            margins,
            sumsOfWarps);
    blas.kernel(LossPass.class, "losses.cu", "add_column_sums")
        .launch(
            (long) columns * WARP_THREADS,
            warps(block.rows()),
            columns,
            sumsOfWarps,
            sums.slice(coefficients, columns));
  }

  private void applyOnHost(RowLoss loss, FeatureBlock block, double[] parameters) {
    Doubles labels = rows.labels(block);
    Doubles weights = rows.weights(block);
    double[] m = margins.array();
    double[] own = new double[outputs + STATISTICS];
    for (int row = 0, at = 0; row < block.rows(); row++, at += outputs) {
      double weight = weights == null ? 1 : weights.array()[weights.offset() + row];
      if (weight == 0) {
        Arrays.fill(m, at, at + outputs, 0);
        continue;
      }
      for (int c = 0; c < outputs; c++) {
        m[at + c] += parameters[coefficients + c];
      }
      loss.apply(labels.array()[labels.offset() + row], weight, m, at, outputs, own);
      for (int c = 0; c < outputs; c++) {
        own[c] += m[at + c];
      }
    }
    for (int i = 0; i < own.length; i++) {
      sums.array()[coefficients + i] += own[i];
    }
  }

  private static int warps(int rows) {
    return (rows + WARP_THREADS - 1) / WARP_THREADS;
  }

  @Override
  public void close() {
    model.close();
    sums.close();
    margins.close();
    sumsOfWarps.close();
  }
}
