package io.sparkcollectives.group;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A group at one moment, for people to look at.
 *
 * @param nanos the time from its first report to that moment, or to its end
 * @param usage of all ranks together, with each recovery counted once
 * @param recoveries the latest few, oldest first
 */
public record GroupStatus(
    GroupId id,
    State state,
    long nanos,
    Usage usage,
    List<RankStatus> ranks,
    List<Incident> recoveries,
    @Nullable Incident failure) {

  /** Where a group is in its life. */
  public enum State {
    FORMING,
    RUNNING,
    HALTED,
    RECOVERING,
    COMMITTED,
    FAILED
  }
}
