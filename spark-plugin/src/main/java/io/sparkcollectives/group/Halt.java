package io.sparkcollectives.group;

import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The time between the first sign of trouble and the verdict. Once every rank has confirmed the
 * halt, none will accept another result and all their calls are known: the real cause can be named,
 * and it is safe to abort.
 */
final class Halt {

  private static final int MAX_FAULTS_SHOWN = 3;

  /**
   * A reason to halt, or the one that is settled on.
   *
   * @param thrown set if it is an exception from a rank's own code
   * @param recoverable whether the group may be rebuilt in place
   */
  record Cause(Verdict verdict, @Nullable Fault thrown, boolean recoverable) {
    static Cause of(Verdict verdict) {
      return new Cause(verdict, null, !verdict.fatal());
    }

    static Cause ending(Verdict verdict) {
      return new Cause(verdict, null, false);
    }
  }

  private final Charter charter;
  private final List<Seat> seats;
  private final BitSet confirmed = new BitSet();
  private Cause cause;
  private long since;

  Halt(Charter charter, List<Seat> seats, Cause cause, long now) {
    this.charter = charter;
    this.seats = seats;
    this.cause = cause;
    this.since = now;
  }

  /** The first cause stands, unless it could be survived and this one cannot. */
  void add(Cause other, long now) {
    if (cause.recoverable() && !other.recoverable()) {
      cause = other;
      since = now;
    }
  }

  /** Notes a rank that has stopped accepting results, or is gone. */
  void confirm(Seat seat) {
    confirmed.set(seat.rank);
  }

  boolean isComplete(long now) {
    return confirmed.cardinality() == seats.size()
        || (!cause.recoverable() && now - since >= charter.lastWordsNanos());
  }

  Cause settle(long votesPassed, int recoveriesInARow, int maxRecoveries) {
    // A mismatch can break a transport or feed garbage to user code, so it is the first cause.
    Optional<Verdict> mismatch = Disagreements.find(seats, votesPassed);
    if (mismatch.isPresent() || !cause.recoverable()) {
      return mismatch.map(Cause::ending).orElse(cause);
    }
    Verdict verdict = withOtherFaults(cause.verdict());
    for (Seat seat : seats) {
      if (seat.report != null && seat.report.stranded()) {
        return stranding(verdict, seat);
      }
    }
    if (recoveriesInARow >= maxRecoveries) {
      String spent = "The step has used up spark.collectives.maxRecoveries (%d).";
      return Cause.ending(verdict.adding(spent.formatted(maxRecoveries)));
    }
    return Cause.of(verdict);
  }

  /** Returns the end of a group of which one rank cannot repeat what it needs the transport for. */
  static Cause stranding(Verdict verdict, Seat stranded) {
    String why = "Rank %d was outside withRecovery, so the group cannot be rebuilt in place.";
    return Cause.ending(
        stranded.activity() == Activity.JOINING
            ? verdict
            : verdict.adding(why.formatted(stranded.rank)));
  }

  /** The first rank to report a broken link need not be the one at which it broke. */
  private Verdict withOtherFaults(Verdict verdict) {
    Verdict result = verdict;
    int shown = 0;
    for (Seat seat : seats) {
      Fault fault = seat.report == null ? null : seat.report.fault();
      if (fault != null
          && !result.message().contains(fault.message())
          && shown++ < MAX_FAULTS_SHOWN) {
        result = result.adding("Also, " + seat + " saw: " + fault.message());
      }
    }
    return result;
  }
}
