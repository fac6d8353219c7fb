/** Benchmarks that time this library beside its peers, in one run. They are not for copying. */
package io.sparkcollectives.examples.peers;
