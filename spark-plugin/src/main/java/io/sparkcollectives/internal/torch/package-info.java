/**
 * Supervises a training process, which makes its collectives with torch's own process groups.
 *
 * <p>Three parties connect to the rank. A launcher starts the process, tells how it ended, and
 * kills it. The process's own code asks for shards and checkpoints, as any Python rank does. An
 * agent in the process passes on torch's flight recorder, from which the rank's session learns of
 * the calls.
 */
package io.sparkcollectives.internal.torch;
