package io.sparkcollectives.internal.ml.linear;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.internal.linalg.ColumnMoments;
import io.sparkcollectives.internal.linalg.FeatureMatrix;
import io.sparkcollectives.internal.ml.Fit;
import io.sparkcollectives.internal.ml.InvalidInputException;
import io.sparkcollectives.internal.ml.JavaSerialization;
import io.sparkcollectives.internal.ml.linear.LabeledRows.LabelMoments;
import io.sparkcollectives.internal.ml.linear.RootSearch.Minimum;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.spark.ml.regression.LinearRegression;

/** Fits a linear regression on the ranks, by the method that MLlib would take. */
record LinearTrainer(
    boolean weighted,
    String solver,
    boolean huber,
    double epsilon,
    boolean fitIntercept,
    Regularization regularization,
    int maxIter,
    double tol)
    implements Fit.Trainer<LinearTrainer.LinearOutcome> {
  private static final int MAX_NORMAL_FEATURES = LinearRegression.MAX_FEATURES_FOR_NORMAL_SOLVER();

  record LinearOutcome(
      LinearSolution solution, boolean normal, FitMetrics metrics, List<String> warnings)
      implements Serializable {}

  @Override
  public LinearOutcome train(FeatureMatrix features) {
    LabeledRows rows = new LabeledRows(features, weighted);
    boolean normal = takesNormalEquations(features.width());
    ColumnMoments moments = ColumnMoments.of(features, rows.weightColumn());
    if (moments.count() == 0) {
      throw new InvalidInputException("All weights are zero.");
    }
    LabelMoments labels = rows.labelMoments();
    boolean constant = labels.squaredDeviations() == 0;
    List<String> warnings = new ArrayList<>();
    try (LossPass pass = new LossPass(rows, 1)) {
      LinearSolution solution;
      if (constant && (fitIntercept || labels.mean() == 0)) {
        warnings.add("All labels are the same, so the model always predicts that value.");
        solution =
            new LinearSolution(
                new double[features.width()], labels.mean(), 1, new double[1], new double[1]);
      } else {
        if (constant && regularization.regParam() > 0) {
          throw new InvalidInputException(
              "All labels are the same, so regParam must be 0 unless fitIntercept is set.");
        }
        if (!fitIntercept) {
          warnings.addAll(Standardization.constantFeatureWarning(moments));
        }
        if (normal) {
          NormalEquations equations =
              new NormalEquations(rows, pass, moments, labels, fitIntercept, regularization);
          solution = solveOnRoot(rows.comm(), equations, warnings);
        } else if (huber) {
          solution = minimizeHuberLoss(rows.comm(), pass, moments);
        } else {
          solution = minimizeSquares(rows.comm(), pass, moments, labels);
        }
      }
      FitMetrics metrics =
          rows.comm()
              .withRecovery(() -> FitMetrics.of(pass, solution, fitIntercept, moments, labels));
      return new LinearOutcome(solution, normal, metrics, warnings);
    }
  }

  private boolean takesNormalEquations(int width) {
    boolean normal =
        !huber
            && (solver.equals("normal") || (solver.equals("auto") && width <= MAX_NORMAL_FEATURES));
    if (normal && (width > MAX_NORMAL_FEATURES || maxIter == 0)) {
      throw new InvalidInputException(
          "The normal solver takes at most %d features, and a positive maxIter. Use l-bfgs."
              .formatted(MAX_NORMAL_FEATURES));
    }
    return normal;
  }

  private LinearSolution solveOnRoot(
      Communicator comm, NormalEquations equations, List<String> warnings) {
    LinearSolution own = comm.rank() == 0 ? equations.solve(maxIter, tol, warnings) : null;
    if (own != null && own.history().length > 1) {
      for (int i = 0; i < own.history().length; i++) {
        comm.report(i, Map.of(RootSearch.OBJECTIVE, own.history()[i]));
      }
    }
    byte[] bytes = own == null ? null : JavaSerialization.write(own);
    return JavaSerialization.read(
        requireNonNull(comm.withRecovery(() -> comm.broadcastObject(bytes, 0))),
        LinearSolution.class);
  }

  /** The labels are standardized too. Once all is centered, the best intercept is zero. */
  private LinearSolution minimizeSquares(
      Communicator comm, LossPass pass, ColumnMoments moments, LabelMoments labels) {
    double variance = moments.varianceOf(labels.squaredDeviations());
    double scale = variance > 0 ? Math.sqrt(variance) : Math.abs(labels.mean());
    double center = fitIntercept ? labels.mean() : 0;
    RowLoss loss = RowLoss.squared(center, scale);
    MeanLoss objective =
        new MeanLoss(
            pass,
            unused -> loss,
            moments.weightSum(),
            Standardization.of(moments.mean(), moments.variance(), fitIntercept),
            regularization.dividedBy(scale),
            1,
            false);
    int width = objective.coefficients();
    Minimum minimum =
        RootSearch.minimize(
            comm, objective.unboundedOptimizer(maxIter, tol), objective, new double[width]);
    double[] model = Arrays.stream(objective.model(minimum.point())).map(x -> x * scale).toArray();
    return new LinearSolution(
        Arrays.copyOf(model, width), center + model[width], 1, new double[1], minimum.history());
  }

  private LinearSolution minimizeHuberLoss(
      Communicator comm, LossPass pass, ColumnMoments moments) {
    Standardization standardization =
        Standardization.of(moments.mean(), moments.variance(), fitIntercept);
    MeanLoss objective =
        new MeanLoss(
            pass,
            sigma -> RowLoss.huber(epsilon, sigma),
            moments.weightSum(),
            standardization,
            regularization,
            1,
            fitIntercept);
    int width = objective.coefficients();
    int sigma = objective.parameters();
    double[] lower = filled(sigma + 1, -Double.MAX_VALUE);
    lower[sigma] = Double.MIN_VALUE;
    double[] upper = filled(sigma + 1, Double.MAX_VALUE);

    // MLlib starts with ones, for features that are scaled but not yet centered.
    double[] start = filled(sigma + 1, 1);
    for (int j = 0; fitIntercept && j < width; j++) {
      start[width] += standardization.center()[j] * standardization.inverseStd()[j];
    }
    Minimum minimum =
        RootSearch.minimize(
            comm, BreezeOptimizer.lbfgsb(maxIter, tol, lower, upper), objective, start);
    double[] model = objective.model(minimum.point());
    return new LinearSolution(
        Arrays.copyOf(model, width),
        model[width],
        minimum.point()[sigma],
        new double[1],
        minimum.history());
  }

  private static double[] filled(int length, double value) {
    double[] values = new double[length];
    Arrays.fill(values, value);
    return values;
  }
}
