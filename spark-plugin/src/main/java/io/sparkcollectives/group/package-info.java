/**
 * Internal: moves buffers safely.
 *
 * <p>Each rank's {@link io.sparkcollectives.group.Member} sends its whole state in every {@link
 * io.sparkcollectives.group.Report}, and the {@link io.sparkcollectives.group.Coordinator} answers
 * with its whole state in a {@link io.sparkcollectives.group.Directive}. A lost, late or repeated
 * message therefore changes nothing but the timing. Neither side waits or reads a clock of its own,
 * so one thread can simulate them all; {@code Participant} and {@code Watchdog} add the threads.
 */
package io.sparkcollectives.group;
