package io.sparkcollectives.internal.ml.linear;

import io.sparkcollectives.internal.ml.linear.LossPass.LossSums;
import java.util.Arrays;
import java.util.function.DoubleFunction;

/**
 * The weighted mean of the rows' losses, plus the L2 penalty. All ranks evaluate it together.
 *
 * <p>A point has a row of standardized coefficients for each output, then an intercept for each if
 * those are fitted, and last the scale of a loss that has one.
 *
 * @param lossAtScale is given the point's last number
 */
record MeanLoss(
    LossPass pass,
    DoubleFunction<RowLoss> lossAtScale,
    double weightSum,
    Standardization standardization,
    Regularization regularization,
    int outputs,
    boolean intercepts)
    implements Objective {

  int coefficients() {
    return outputs * standardization.width();
  }

  /** Returns how many of a point's numbers are coefficients or intercepts. */
  int parameters() {
    return coefficients() + (intercepts ? outputs : 0);
  }

  /** Returns the model at a point, as {@link LossPass} takes it. */
  double[] model(double[] point) {
    double[] standardized = new double[coefficients() + outputs];
    System.arraycopy(point, 0, standardized, 0, parameters());
    return standardization.toOriginal(standardized, outputs);
  }

  /** Returns L-BFGS, or OWL-QN if there is an L1 penalty to add. */
  BreezeOptimizer unboundedOptimizer(int maxIter, double tol) {
    if (!regularization.hasL1()) {
      return BreezeOptimizer.lbfgs(maxIter, tol);
    }
    double[] byFeature = regularization.l1(standardization.inverseStd());
    double[] l1 = new double[parameters()];
    Arrays.setAll(l1, i -> i < coefficients() ? byFeature[i % byFeature.length] : 0);
    return BreezeOptimizer.owlqn(maxIter, tol, l1);
  }

  @Override
  public Evaluation at(double[] point) {
    LossSums sums = pass.sum(lossAtScale.apply(point[point.length - 1]), model(point));
    double[] center = standardization.center();
    double[] inverseStd = standardization.inverseStd();
    double[] l2 = regularization.l2(inverseStd);
    double[] gradient = new double[point.length];
    double penalty = 0;
    for (int c = 0, i = 0; c < outputs; c++) {
      double multipliers = sums.multipliers()[c];
      for (int j = 0; j < center.length; j++, i++) {
        double ofRows = (sums.gradient()[i] - multipliers * center[j]) * inverseStd[j];
        gradient[i] = ofRows / weightSum + l2[j] * point[i];
        penalty += l2[j] * point[i] * point[i] / 2;
      }
      if (intercepts) {
        gradient[coefficients() + c] = multipliers / weightSum;
      }
    }
    if (point.length > parameters()) {
      gradient[parameters()] = sums.statistics()[1] / weightSum;
    }
    return new Evaluation(sums.statistics()[0] / weightSum + penalty, gradient);
  }
}
