package io.sparkcollectives.internal.ml.linear;

import io.sparkcollectives.internal.linalg.ColumnMoments;
import io.sparkcollectives.internal.linalg.FeatureMatrix;
import io.sparkcollectives.internal.ml.Fit;
import io.sparkcollectives.internal.ml.InvalidInputException;
import io.sparkcollectives.internal.ml.linear.RootSearch.Minimum;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.Matrix;
import org.apache.spark.ml.linalg.Vector;
import org.jspecify.annotations.Nullable;

/**
 * Fits a logistic regression on the ranks. Its objective, variables and first point are MLlib's, so
 * the optimizer takes MLlib's steps.
 *
 * @param declaredClasses what the label's metadata says, or 0
 * @param thresholds how many were set, or 0
 */
record LogisticTrainer(
    boolean weighted,
    String family,
    int declaredClasses,
    int thresholds,
    boolean fitIntercept,
    Regularization regularization,
    Bounds lower,
    Bounds upper,
    @Nullable InitialModel initial,
    int maxIter,
    double tol)
    implements Fit.Trainer<LogisticTrainer.LogisticSolution> {
  /** Rank 0 holds some thirty vectors of this length. */
  private static final long MAX_PARAMETERS = 1 << 29;

  record InitialModel(Matrix coefficients, Vector intercepts, boolean fitIntercept)
      implements Serializable {}

  /**
   * A fitted model.
   *
   * @param coefficients a row for each intercept
   */
  record LogisticSolution(
      int classes,
      boolean multinomial,
      double[] coefficients,
      double[] intercepts,
      double[] history,
      List<String> warnings)
      implements Serializable {}

  @Override
  public LogisticSolution train(FeatureMatrix features) {
    LabeledRows rows = new LabeledRows(features, weighted);
    int width = features.width();
    int seen = rows.classCount();
    int classes = declaredClasses > 0 ? declaredClasses : seen;
    boolean multinomial = family.equals("multinomial") || (family.equals("auto") && classes > 2);
    int outputs = multinomial ? classes : 1;
    checkClasses(seen, classes, multinomial);
    checkShape(outputs, width);

    List<String> warnings = new ArrayList<>();
    double[] classWeights = rows.classWeights(seen);
    if (Arrays.stream(classWeights).filter(weight -> weight > 0).count() == 1) {
      if (fitIntercept && !isBounded()) {
        warnings.add("All labels are the same, so the model always predicts that class.");
        double[] intercepts = certainOf(seen - 1, outputs, multinomial);
        return new LogisticSolution(
            classes, multinomial, new double[outputs * width], intercepts, new double[1], warnings);
      }
      warnings.add("All labels are the same, so the fit may not converge.");
    }

    ColumnMoments moments = ColumnMoments.of(features, rows.weightColumn());
    if (!fitIntercept) {
      warnings.addAll(Standardization.constantFeatureWarning(moments));
    }
    // Centering moves the intercepts, so it cannot be done if they have bounds.
    boolean centered = fitIntercept && !lower.limitsIntercepts() && !upper.limitsIntercepts();
    RowLoss loss = multinomial ? RowLoss.MULTINOMIAL : RowLoss.BINOMIAL;
    try (LossPass pass = new LossPass(rows, outputs)) {
      MeanLoss objective =
          new MeanLoss(
              pass,
              scale -> loss,
              moments.weightSum(),
              Standardization.of(moments.mean(), moments.variance(), centered),
              regularization,
              outputs,
              fitIntercept);
      double[] start = initialModel(outputs, width, warnings);
      Minimum minimum =
          minimize(
              rows,
              objective,
              start != null ? start : priorModel(classWeights, outputs, width, multinomial));
      double[] model = objective.model(minimum.point());
      double[] coefficients = Arrays.copyOf(model, outputs * width);
      double[] intercepts = Arrays.copyOfRange(model, outputs * width, model.length);
      // Adding the same to every class changes no probability. Like glmnet, MLlib picks a sum of 0.
      if (multinomial && !isBounded()) {
        centerColumns(intercepts, outputs);
        if (regularization.regParam() == 0) {
          centerColumns(coefficients, outputs);
        }
      }
      return new LogisticSolution(
          classes, multinomial, coefficients, intercepts, minimum.history(), warnings);
    }
  }

  private boolean isBounded() {
    return lower.isSet() || upper.isSet();
  }

  private void checkClasses(int seen, int classes, boolean multinomial) {
    if (seen == 0) {
      throw new InvalidInputException("All weights are zero.");
    }
    if (seen > classes) {
      throw new InvalidInputException(
          "The label's metadata has %d classes, but a label is %d.".formatted(classes, seen - 1));
    }
    if (!multinomial && classes > 2) {
      throw new InvalidInputException("The binomial family cannot have " + classes + " classes.");
    }
    if (thresholds != 0 && thresholds != classes) {
      throw new InvalidInputException(
          "There are %d thresholds for %d classes.".formatted(thresholds, classes));
    }
  }

  private void checkShape(int outputs, int width) {
    if (outputs * (width + 1L) > MAX_PARAMETERS) {
      throw new UnsupportedOperationException(
          ("A model of %d classes and %d features is past the limit of %d coefficients. If the "
                  + "labels are not numbered from 0, index them with StringIndexer.")
              .formatted(outputs, width, MAX_PARAMETERS));
    }
    if (isBounded()) {
      double[] least = lower.flattened(outputs, width);
      double[] most = upper.flattened(outputs, width);
      if (!IntStream.range(0, least.length).allMatch(i -> least[i] <= most[i])) {
        throw new InvalidInputException("A lower bound is greater than its upper bound.");
      }
    }
  }

  private static double[] certainOf(int label, int outputs, boolean multinomial) {
    double[] intercepts = new double[outputs];
    if (multinomial) {
      intercepts[label] = Double.POSITIVE_INFINITY;
    } else {
      intercepts[0] = label == 1 ? Double.POSITIVE_INFINITY : Double.NEGATIVE_INFINITY;
    }
    return intercepts;
  }

  /** Returns the user's first model, if there is one that fits. */
  private double @Nullable [] initialModel(int outputs, int width, List<String> warnings) {
    if (initial == null) {
      return null;
    }
    if (initial.coefficients.numRows() != outputs
        || initial.coefficients.numCols() != width
        || initial.fitIntercept != fitIntercept) {
      warnings.add(
          "The initial model is ignored. It must have %d x %d coefficients and fitIntercept=%b."
              .formatted(outputs, width, fitIntercept));
      return null;
    }
    double[] model =
        Arrays.copyOf(initial.coefficients.transpose().toArray(), outputs * (width + 1));
    System.arraycopy(initial.intercepts.toArray(), 0, model, outputs * width, outputs);
    return model;
  }

  /** Returns the model whose intercepts alone give each class its share of the weights. */
  private static double[] priorModel(
      double[] classWeights, int outputs, int width, boolean multinomial) {
    double[] model = new double[outputs * (width + 1)];
    if (multinomial) {
      double[] intercepts = Arrays.stream(classWeights).map(Math::log1p).toArray();
      centerColumns(intercepts, intercepts.length);
      System.arraycopy(intercepts, 0, model, outputs * width, intercepts.length);
    } else if (classWeights.length == 2 && classWeights[0] > 0) {
      model[width] = Math.log(classWeights[1] / classWeights[0]);
    }
    return model;
  }

  private Minimum minimize(LabeledRows rows, MeanLoss objective, double[] model) {
    BreezeOptimizer optimizer = objective.unboundedOptimizer(maxIter, tol);
    Standardization standardization = objective.standardization();
    if (isBounded()) {
      double[] least = lower.flattened(objective.outputs(), standardization.width());
      double[] most = upper.flattened(objective.outputs(), standardization.width());
      Arrays.setAll(model, i -> Math.max(least[i], Math.min(most[i], model[i])));
      optimizer = BreezeOptimizer.lbfgsb(maxIter, tol, lower.on(objective), upper.on(objective));
    }
    double[] start = standardization.toStandardized(model, objective.outputs());
    return RootSearch.minimize(
        rows.comm(), optimizer, objective, Arrays.copyOf(start, objective.parameters()));
  }

  /** Subtracts its mean from each column of a row-major matrix. */
  private static void centerColumns(double[] matrix, int rows) {
    int columns = matrix.length / rows;
    for (int j = 0; j < columns; j++) {
      double sum = 0;
      for (int i = j; i < matrix.length; i += columns) {
        sum += matrix[i];
      }
      for (int i = j; i < matrix.length; i += columns) {
        matrix[i] -= sum / rows;
      }
    }
  }
}
