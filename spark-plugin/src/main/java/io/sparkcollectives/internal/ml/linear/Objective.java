package io.sparkcollectives.internal.ml.linear;

/** A differentiable function to minimize. */
interface Objective {
  record Evaluation(double value, double[] gradient) {}

  Evaluation at(double[] point);
}
