/** Fits logistic and linear regressions to the objectives that MLlib minimizes. */
package io.sparkcollectives.internal.ml.linear;
