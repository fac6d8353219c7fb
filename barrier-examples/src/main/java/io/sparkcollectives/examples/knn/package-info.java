/** Each row's nearest other rows, after an allgather. */
package io.sparkcollectives.examples.knn;
