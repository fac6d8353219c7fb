/** Principal components, from one allreduce of a Gram matrix. */
package io.sparkcollectives.internal.ml.pca;
