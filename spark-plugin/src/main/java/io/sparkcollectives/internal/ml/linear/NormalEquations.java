package io.sparkcollectives.internal.ml.linear;

import io.sparkcollectives.internal.linalg.ColumnMoments;
import io.sparkcollectives.internal.linalg.Gram;
import io.sparkcollectives.internal.ml.linear.LabeledRows.LabelMoments;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.ml.linalg.DenseVector;
import org.apache.spark.ml.optim.CholeskySolver;
import org.apache.spark.ml.optim.NormalEquationSolution;
import org.apache.spark.ml.optim.NormalEquationSolver;
import org.apache.spark.ml.optim.QuasiNewtonSolver;
import org.apache.spark.ml.optim.SingularMatrixException;
import scala.Function1;
import scala.Option;

/**
 * The normal equations of a least-squares fit, in the form that MLlib's solvers take: weighted
 * means of products of standardized features and labels, with the intercept as a last, constant
 * feature.
 */
final class NormalEquations {
  private final boolean fitIntercept;
  private final double weightSum;
  private final double labelScale;
  private final double[] inverseStd;
  private final Regularization regularization;

  private final double labelMean;
  private final double labelSquare;
  private final double[] featureMeans;
  private final double[] rightSide;

  /** A packed triangle, with the L2 penalty on its diagonal. */
  private final double[] matrix;

  /** Takes two passes. All ranks call it, outside any step. */
  NormalEquations(
      LabeledRows rows,
      LossPass pass,
      ColumnMoments moments,
      LabelMoments labels,
      boolean fitIntercept,
      Regularization penalty) {
    int width = rows.features().width();
    double[] mean = moments.mean();
    double[] gram = Gram.of(rows.features(), rows.weightColumn(), mean);
    // A model of zeros has the gradient -sum(w x (label - its mean)).
    RowLoss deviation = RowLoss.squared(labels.mean(), 1);
    double[] gradient =
        rows.comm().withRecovery(() -> pass.sum(deviation, new double[width + 1])).gradient();

    // Unlike its other solvers, this one of MLlib's standardizes by the variance of a population.
    this.weightSum = moments.weightSum();
    double[] variance =
        Arrays.stream(moments.squaredDeviations()).map(s -> s / weightSum).toArray();
    double labelVariance = labels.squaredDeviations() / weightSum;
    this.fitIntercept = fitIntercept;
    this.inverseStd = Standardization.of(mean, variance, false).inverseStd();
    this.labelScale = labelVariance > 0 ? Math.sqrt(labelVariance) : Math.abs(labels.mean());
    this.regularization = penalty.dividedBy(labelScale);
    this.labelMean = labels.mean() / labelScale;
    this.labelSquare = labelVariance / labelScale / labelScale + labelMean * labelMean;

    int unknowns = fitIntercept ? width + 1 : width;
    this.featureMeans = new double[width];
    this.rightSide = new double[unknowns];
    this.matrix = new double[Gram.rowStart(unknowns)];
    double[] l2 = regularization.l2(inverseStd);
    for (int i = 0; i < width; i++) {
      featureMeans[i] = mean[i] * inverseStd[i];
      double covariance = -gradient[i] / weightSum * inverseStd[i] / labelScale;
      rightSide[i] = covariance + featureMeans[i] * labelMean;
      int row = Gram.rowStart(i);
      for (int j = 0; j <= i; j++) {
        double correlation = gram[row + j] / weightSum * inverseStd[i] * inverseStd[j];
        matrix[row + j] = correlation + featureMeans[i] * featureMeans[j];
      }
      matrix[row + i] += l2[i];
    }
    if (fitIntercept) {
      rightSide[width] = labelMean;
      System.arraycopy(featureMeans, 0, matrix, Gram.rowStart(width), width);
      matrix[matrix.length - 1] = 1;
    }
  }

  /** Solves them on this rank alone: by Cholesky's method where that is possible. */
  LinearSolution solve(int maxIter, double tol, List<String> warnings) {
    if (regularization.hasL1()) {
      double[] l1 = Arrays.copyOf(regularization.l1(inverseStd), rightSide.length);
      Function1<Object, Object> byIndex = i -> l1[(Integer) i];
      return solveWith(new QuasiNewtonSolver(fitIntercept, maxIter, tol, Option.apply(byIndex)));
    }
    try {
      return solveWith(new CholeskySolver());
    } catch (SingularMatrixException e) {
      warnings.add("The normal equations are singular, so they are solved by L-BFGS.");
      return solveWith(new QuasiNewtonSolver(fitIntercept, maxIter, tol, Option.empty()));
    }
  }

  private LinearSolution solveWith(NormalEquationSolver solver) {
    NormalEquationSolution solution =
        solver.solve(
            labelMean,
            labelSquare,
            new DenseVector(rightSide.clone()),
            new DenseVector(matrix.clone()),
            new DenseVector(featureMeans));
    int width = inverseStd.length;
    double[] standardized = solution.coefficients();
    double[] coefficients = new double[width];
    Arrays.setAll(coefficients, j -> standardized[j] * inverseStd[j] * labelScale);
    return new LinearSolution(
        coefficients,
        fitIntercept ? standardized[width] * labelScale : 0,
        1,
        solution.aaInv().isDefined() ? diagonalOf(solution.aaInv().get()) : new double[1],
        solution.objectiveHistory().isDefined()
            ? solution.objectiveHistory().get()
            : new double[1]);
  }

  /** Returns the inverse's diagonal for the features as they are, and for sums, not means. */
  private double[] diagonalOf(double[] inverse) {
    double[] diagonal = new double[rightSide.length];
    for (int i = 0; i < diagonal.length; i++) {
      double scale = i < inverseStd.length ? inverseStd[i] : 1;
      // Nothing is known of a constant feature's coefficient.
      diagonal[i] =
          scale == 0
              ? Double.POSITIVE_INFINITY
              : inverse[Gram.rowStart(i) + i] * scale * scale / weightSum;
    }
    return diagonal;
  }
}
