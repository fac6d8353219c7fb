/** Principal components, from the ranks' means and Gram matrices. */
package io.sparkcollectives.examples.pca;
