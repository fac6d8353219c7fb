package io.sparkcollectives.group;

import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The coordinator's side of the protocol, for one group.
 *
 * <p>Trouble first halts the group. When every rank has confirmed that, none will accept another
 * result and all their calls are known, so the referee can name the real cause and decide between a
 * new epoch, a new attempt and the end of the job.
 */
final class Referee {
  /** When the job fails in any case, the ranks' last reports only improve the message. */
  private static final long LAST_WORDS_NANOS = TimeUnit.SECONDS.toNanos(1);

  /** Before its first report, a task may still be fetching jars. */
  private static final long LAUNCH_NANOS = TimeUnit.SECONDS.toNanos(30);

  /** The wait before an early voter is blamed, so that all who do the same are named with it. */
  private static final long SLOW_VOTE_NANOS = TimeUnit.SECONDS.toNanos(1);

  private static final int MAX_FAULTS_SHOWN = 3;

  private final Charter charter;
  private final Coordinator.Listener listener;
  private final List<Seat> seats;
  private final Deadlines deadlines;

  private long revision;
  private int epoch;
  private long votesPassed;
  private int recoveriesInARow;
  private @Nullable Verdict recovery;
  private @Nullable Verdict failure;
  private boolean committed;

  // What belongs to the current epoch.
  private final Map<Lane, Trail> longestTrails = new HashMap<>();
  private final SortedMap<Integer, byte[]> cards = new TreeMap<>();
  private final BitSet voters = new BitSet();
  private final BitSet halted = new BitSet();
  private @Nullable Verdict suspicion;
  private @Nullable Fault thrown;
  private long suspectedAt;

  Referee(Charter charter, Coordinator.Listener listener, long now) {
    this.charter = charter;
    this.listener = listener;
    this.seats = IntStream.range(0, charter.size()).mapToObj(rank -> new Seat(rank, now)).toList();
    this.deadlines = new Deadlines(charter, seats, text -> listener.late(charter.id(), text), now);
  }

  boolean hasEnded() {
    return committed || failure != null;
  }

  Directive directive(boolean withCards) {
    return new Directive(
        revision,
        epoch,
        votesPassed,
        suspicion != null,
        recovery,
        failure,
        withCards && cards.size() == seats.size() ? List.copyOf(cards.values()) : List.of());
  }

  void hear(Report report, long now) {
    Seat seat = seats.get(report.rank());
    if (!seat.hear(report, now)) {
      return;
    }
    boolean current = report.epoch() == epoch;
    if (current) {
      seat.accept(report, now);
    }
    Fault fault = report.fault();
    if (fault != null && (current || fault.kind() != Fault.Kind.TRANSPORT)) {
      hearFault(seat, fault, now);
    }
    if (current && !hasEnded()) {
      hearState(seat, report, now);
    }
  }

  private void hearFault(Seat seat, Fault fault, long now) {
    Pending pending = seat.pending();
    String failed = seat + " failed" + (pending == null ? "" : " in " + pending.first()) + ": ";
    switch (fault.kind()) {
      case TRANSPORT ->
          suspect(new Verdict(Verdict.Kind.TRANSPORT, false, failed + fault.message()), null, now);
      case FATAL ->
          suspect(
              new Verdict(Verdict.Kind.PEER_FAILED, true, failed + fault.message()), fault, now);
      case LOST -> end(Verdict.lost(failed + fault.message()), now);
    }
  }

  private void hearState(Seat seat, Report report, long now) {
    if (suspicion != null) {
      halted.set(seat.rank, report.halted());
      if (halted.cardinality() == seats.size()) {
        conclude(suspicion, now);
      }
    } else if (report.stranded() && recovery != null) {
      end(notRecovered(recovery, seat), now);
    } else if (conflictsWithOthers(report)) {
      suspect(Verdict.mismatch("Ranks disagree on their calls."), null, now);
    } else if (report.card() != null) {
      cards.put(seat.rank, report.card());
    } else if (seat.isVoting(votesPassed)) {
      voters.set(seat.rank);
      if (voters.cardinality() == seats.size()) {
        countVotes(report.activity(), now);
      }
    }
  }

  private boolean conflictsWithOthers(Report report) {
    for (Trail trail : report.trails()) {
      Trail longest = longestTrails.getOrDefault(trail.lane(), trail);
      if (trail.firstConflictWith(longest) > 0) {
        return true;
      }
      if (trail.issued() >= longest.issued()) {
        longestTrails.put(trail.lane(), trail);
      }
    }
    return false;
  }

  private void countVotes(Activity kind, long now) {
    Optional<Verdict> mismatch = Disagreements.find(seats, votesPassed);
    if (mismatch.isPresent()) {
      suspect(mismatch.get(), null, now);
      return;
    }
    votesPassed++;
    revision++;
    voters.clear();
    recoveriesInARow = 0;
    committed = kind == Activity.COMMITTING;
  }

  void tick(long now) {
    long stall = charter.limits().stallTimeout().toNanos();
    List<Seat> silent =
        seats.stream()
            .filter(seat -> now - seat.heardAt > stall + (seat.identity == null ? LAUNCH_NANOS : 0))
            .toList();
    if (!silent.isEmpty()) {
      condemn(silent, now);
    } else if (suspicion == null) {
      boolean voteDrags =
          voters.stream().anyMatch(rank -> now - seats.get(rank).waitingSince > SLOW_VOTE_NANOS);
      (voteDrags ? Disagreements.find(seats, votesPassed) : Optional.<Verdict>empty())
          .or(() -> deadlines.check(votesPassed, now))
          .ifPresent(verdict -> suspect(verdict, null, now));
    } else if (suspicion.fatal() && now - suspectedAt >= LAST_WORDS_NANOS) {
      conclude(suspicion, now);
    }
  }

  private void condemn(List<Seat> silent, long now) {
    String message =
        ("%s sent no heartbeat for %s: the process is frozen or cut off. If it only pauses to"
                + " collect garbage, raise spark.collectives.stallTimeout.")
            .formatted(Seat.describe(silent), Ticks.describe(now - silent.get(0).heardAt));
    end(Verdict.lost(message + lastPlaceOf(silent.get(0))), now);
    silent.stream()
        .flatMap(seat -> Stream.ofNullable(seat.identity))
        .map(Identity::executor)
        .distinct()
        .forEach(listener::silent);
  }

  /** Ends the group if any of its ranks is among those that Spark has given up. */
  void lose(Predicate<Seat> isLost, String reason, long now) {
    List<Seat> lost = seats.stream().filter(isLost).toList();
    if (!lost.isEmpty()) {
      String message = Seat.describe(lost) + " was lost: " + reason;
      end(
          Verdict.lost(message + (reason.endsWith(".") ? "" : ".") + lastPlaceOf(lost.get(0))),
          now);
    }
  }

  private static String lastPlaceOf(Seat seat) {
    List<Entry> recent = seat.report == null ? List.of() : seat.report.recent();
    return recent.isEmpty()
        ? ""
        : " Its last known call was " + recent.get(recent.size() - 1) + ".";
  }

  /** Halts the group. The first cause stands, unless a later one would also fail a retry. */
  private void suspect(Verdict verdict, @Nullable Fault cause, long now) {
    if (suspicion == null || (verdict.fatal() && !suspicion.fatal())) {
      suspicion = verdict;
      thrown = cause;
      suspectedAt = now;
      revision++;
    }
  }

  private void conclude(Verdict suspected, long now) {
    Optional<Verdict> mismatch = Disagreements.find(seats, votesPassed);
    Optional<Seat> stranded =
        seats.stream().filter(seat -> seat.report != null && seat.report.stranded()).findFirst();
    if (mismatch.isPresent()) {
      // A mismatch can break a transport or feed garbage to user code, so it is the first cause.
      fail(mismatch.get(), null, now);
    } else if (suspected.fatal()) {
      fail(suspected, thrown, now);
    } else if (stranded.isPresent()) {
      fail(notRecovered(withOtherFaults(suspected), stranded.get()), null, now);
    } else if (recoveriesInARow >= charter.limits().maxRecoveries()) {
      String spent = "The step has used up spark.collectives.maxRecoveries (%d).";
      fail(withOtherFaults(suspected).adding(spent.formatted(recoveriesInARow)), null, now);
    } else {
      recover(withOtherFaults(suspected), now);
    }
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

  private static Verdict notRecovered(Verdict verdict, Seat stranded) {
    return stranded.activity() == Activity.JOINING
        ? verdict
        : verdict.adding(
            "Rank %d was outside withRecovery, so the group cannot be rebuilt in place."
                .formatted(stranded.rank));
  }

  private void recover(Verdict verdict, long now) {
    listener.recovering(charter.id(), verdict, FlightTable.of(seats, charter, now));
    epoch++;
    revision++;
    recoveriesInARow++;
    recovery = verdict;
    suspicion = null;
    longestTrails.clear();
    cards.clear();
    voters.clear();
    halted.clear();
    seats.forEach(Seat::forgetEpoch);
  }

  /** Ends the attempt now. A cause that was already known to be fatal still comes first. */
  void end(Verdict verdict, long now) {
    if (suspicion != null && suspicion.fatal()) {
      conclude(suspicion, now);
    } else {
      fail(verdict, null, now);
    }
  }

  private void fail(Verdict verdict, @Nullable Fault cause, long now) {
    failure = verdict;
    revision++;
    listener.failed(charter.id(), verdict, cause, FlightTable.of(seats, charter, now));
  }
}
