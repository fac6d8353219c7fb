/** K-means, with its data resident on each rank's device. */
package io.sparkcollectives.examples.kmeans;
