package io.sparkcollectives.internal.ml.linear;

import java.io.Serializable;

/**
 * A fitted linear regression.
 *
 * @param scale Huber's, or else 1
 * @param inverseDiagonal of the normal equations' inverse, or a single 0 where that is not known
 */
record LinearSolution(
    double[] coefficients,
    double intercept,
    double scale,
    double[] inverseDiagonal,
    double[] history)
    implements Serializable {}
