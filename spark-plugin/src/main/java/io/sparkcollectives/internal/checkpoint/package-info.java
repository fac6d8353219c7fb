/** Checkpoints: their copies on executors, the driver's index of them, and their directory. */
package io.sparkcollectives.internal.checkpoint;
