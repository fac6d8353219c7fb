package io.sparkcollectives.group;

/**
 * What one rank or several have done so far.
 *
 * @param operations the user's calls that have ended
 * @param bytes about how much data those calls moved
 * @param waitNanos how long the rank's own thread was blocked in calls and votes
 * @param recoveries how often the group was rebuilt in place
 */
public record Usage(long operations, long bytes, long waitNanos, long recoveries) {
  static final Usage NONE = new Usage(0, 0, 0, 0);

  Usage plus(Usage other) {
    return new Usage(
        operations + other.operations,
        bytes + other.bytes,
        waitNanos + other.waitNanos,
        recoveries + other.recoveries);
  }

  Usage withRecoveries(long count) {
    return new Usage(operations, bytes, waitNanos, count);
  }
}
