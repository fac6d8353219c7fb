/** Principal components, from one allreduce of a Gram matrix. */
package io.sparkcollectives.examples.pca;
