package io.sparkcollectives.internal.coordinator;

import io.sparkcollectives.internal.protocol.FailureCause;
import io.sparkcollectives.internal.protocol.GroupSpec;
import io.sparkcollectives.internal.protocol.RankActivity;
import io.sparkcollectives.internal.protocol.RankFault;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The time between the first fault and the verdict. Once every rank has confirmed the halt, none
 * will accept another result and all their calls are known: the real cause can be named, and it is
 * safe to abort.
 */
final class HaltInProgress {

  private static final int MAX_FAULTS_SHOWN = 3;

  /**
   * A reason to halt, or the one that is settled on.
   *
   * @param thrown set if it is an exception from a rank's own code or input
   * @param recoverable whether the group may be rebuilt in place
   */
  record Reason(FailureCause cause, @Nullable RankFault thrown, boolean recoverable) {
    static Reason of(FailureCause cause) {
      return new Reason(cause, null, !cause.fatal());
    }

    static Reason ending(FailureCause cause) {
      return new Reason(cause, null, false);
    }

    /**
     * Returns whether the links are worth trying. An error that is recovered from is not held up.
     */
    boolean suspectsLinks() {
      return switch (cause.kind()) {
        case TIMEOUT -> !cause.fatal();
        case TRANSPORT -> !recoverable;
        default -> false;
      };
    }

    Reason adding(String sentence) {
      return new Reason(cause.adding(sentence), thrown, recoverable);
    }

    Reason appending(String lines) {
      return new Reason(
          new FailureCause(cause.kind(), cause.fatal(), cause.message() + lines),
          thrown,
          recoverable);
    }
  }

  private final GroupSpec spec;
  private final List<RankState> states;
  private final BitSet confirmed = new BitSet();
  private Reason haltReason;
  private long since;

  HaltInProgress(GroupSpec spec, List<RankState> states, Reason haltReason, long now) {
    this.spec = spec;
    this.states = states;
    this.haltReason = haltReason;
    this.since = now;
  }

  /** The first cause stands, unless it could be survived and this one cannot. */
  void add(Reason other, long now) {
    if (haltReason.recoverable() && !other.recoverable()) {
      haltReason = other;
      since = now;
    }
  }

  /** Notes a rank that has stopped accepting results, or is gone. */
  void confirm(RankState state) {
    confirmed.set(state.rank);
  }

  boolean isConfirmedByAll() {
    return confirmed.cardinality() == states.size();
  }

  boolean isComplete(long now) {
    return isConfirmedByAll()
        || (!haltReason.recoverable() && now - since >= spec.haltDeadlineNanos());
  }

  Reason settle(long votesPassed, int recoveriesInARow, int maxRecoveries) {
    // A mismatch can break a transport or feed garbage to user code, so it is the first cause.
    Optional<FailureCause> mismatch = MismatchDetector.find(states, votesPassed);
    if (mismatch.isPresent() || !haltReason.recoverable()) {
      return mismatch.map(Reason::ending).orElse(haltReason);
    }
    FailureCause cause = withOtherFaults(haltReason.cause());
    if (states.stream().anyMatch(RankState::hasObservedCalls)) {
      return Reason.ending(cause);
    }
    for (RankState state : states) {
      if (state.heartbeat != null && state.heartbeat.unrecoverable()) {
        return unrecoverable(cause, state);
      }
    }
    if (recoveriesInARow >= maxRecoveries) {
      String spent = "The step has used up spark.collectives.maxRecoveries (%d).";
      return Reason.ending(cause.adding(spent.formatted(maxRecoveries)));
    }
    return Reason.of(cause);
  }

  /** Returns the end of a group of which one rank cannot repeat what it needs the transport for. */
  static Reason unrecoverable(FailureCause cause, RankState unrecoverable) {
    String why = "Rank %d was outside withRecovery, so the group cannot be rebuilt in place.";
    return Reason.ending(
        unrecoverable.activity() == RankActivity.JOINING
            ? cause
            : cause.adding(why.formatted(unrecoverable.rank)));
  }

  /** The first rank to report a broken link need not be the one at which it broke. */
  private FailureCause withOtherFaults(FailureCause cause) {
    FailureCause result = cause;
    int shown = 0;
    for (RankState state : states) {
      RankFault fault = state.heartbeat == null ? null : state.heartbeat.fault();
      if (fault != null
          && !result.message().contains(fault.message())
          && shown++ < MAX_FAULTS_SHOWN) {
        result = result.adding("Also, " + state + " saw: " + fault.message());
      }
    }
    return result;
  }
}
