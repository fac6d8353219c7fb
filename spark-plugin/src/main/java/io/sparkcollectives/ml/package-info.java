/**
 * Estimators that take the place of MLlib's classes of the same names. Each fits in one stage, on
 * the ranks' GPUs or on the CPU backend, and returns MLlib's own model.
 */
package io.sparkcollectives.ml;
