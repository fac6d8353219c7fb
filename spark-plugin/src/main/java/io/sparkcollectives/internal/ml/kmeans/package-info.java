/** K-means: its first centers, and Lloyd's rounds, of which each is one allreduce. */
package io.sparkcollectives.internal.ml.kmeans;
