/** Internal: what a rank's code holds. It implements {@code Communicator} and {@code Shard}. */
package io.sparkcollectives.rank;
