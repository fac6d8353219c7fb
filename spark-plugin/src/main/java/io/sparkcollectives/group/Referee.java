package io.sparkcollectives.group;

import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.Deque;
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
 * The coordinator's side of the protocol, for one group. All trouble goes through a {@link Halt}.
 */
final class Referee {
  /** Before its first report, a task may still be fetching jars. */
  private static final long LAUNCH_NANOS = TimeUnit.SECONDS.toNanos(30);

  /** The wait before an early voter is blamed, so that all who do the same are named with it. */
  private static final long SLOW_VOTE_NANOS = TimeUnit.SECONDS.toNanos(1);

  private static final int MAX_RECOVERIES_KEPT = 10;

  private final Charter charter;
  private final Coordinator.Listener listener;
  private final List<Seat> seats;
  private final Deadlines deadlines;
  private final long beganAt;

  private long revision;
  private int epoch;
  private long votesPassed;
  private int recoveriesInARow;
  private @Nullable Verdict recovery;
  private @Nullable Verdict failure;
  private boolean committed;
  private final BitSet gone = new BitSet();

  // What is kept only to be shown.
  private final Deque<Incident> recoveries = new ArrayDeque<>();
  private @Nullable Incident ending;

  // What belongs to the current epoch.
  private final Map<Lane, Trail> longestTrails = new HashMap<>();
  private final SortedMap<Integer, byte[]> cards = new TreeMap<>();
  private final BitSet voters = new BitSet();
  private @Nullable Halt halt;

  Referee(Charter charter, Coordinator.Listener listener, long now) {
    this.charter = charter;
    this.listener = listener;
    this.beganAt = now;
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
        halt != null,
        recovery,
        failure,
        withCards && cards.size() == seats.size() ? List.copyOf(cards.values()) : List.of());
  }

  Usage usage() {
    return seats.stream()
        .map(seat -> seat.usage)
        .reduce(Usage.NONE, Usage::plus)
        .withRecoveries(epoch);
  }

  Survey survey(long now) {
    return new Survey(
        charter,
        seats.stream().map(Seat::copy).toList(),
        directive(false),
        committed,
        usage(),
        List.copyOf(recoveries),
        ending,
        beganAt,
        now);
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
    if (current) {
      hearState(seat, report, now);
    }
    settleIfHalted(now);
  }

  private void hearFault(Seat seat, Fault fault, long now) {
    Pending pending = seat.pending();
    String message =
        seat
            + " failed"
            + (pending == null ? "" : " in " + pending.first())
            + ": "
            + fault.message();
    Halt.Cause cause =
        switch (fault.kind()) {
          case TRANSPORT -> Halt.Cause.of(new Verdict(Verdict.Kind.TRANSPORT, false, message));
          case FATAL ->
              new Halt.Cause(new Verdict(Verdict.Kind.PEER_FAILED, true, message), fault, false);
          case LOST -> Halt.Cause.ending(Verdict.lost(message));
        };
    halt(cause, now);
  }

  private void hearState(Seat seat, Report report, long now) {
    if (halt != null) {
      if (report.halted()) {
        halt.confirm(seat);
      }
    } else if (report.stranded() && recovery != null) {
      halt(Halt.stranding(recovery, seat), now);
    } else if (conflictsWithOthers(report)) {
      halt(Halt.Cause.of(Verdict.mismatch("Ranks disagree on their calls.")), now);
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
      halt(Halt.Cause.of(mismatch.get()), now);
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
            .filter(seat -> !gone.get(seat.rank))
            .toList();
    if (!silent.isEmpty()) {
      condemn(silent, now);
    } else if (halt == null) {
      boolean voteDrags =
          voters.stream().anyMatch(rank -> now - seats.get(rank).waitingSince > SLOW_VOTE_NANOS);
      (voteDrags ? Disagreements.find(seats, votesPassed) : Optional.<Verdict>empty())
          .or(() -> deadlines.check(votesPassed, now))
          .ifPresent(verdict -> halt(Halt.Cause.of(verdict), now));
    }
    settleIfHalted(now);
  }

  private void condemn(List<Seat> silent, long now) {
    String story =
        silent.get(0).identity == null
            ? "did not start within %s of the others: its executor is frozen, or slow to fetch the"
                + " application's files. For the latter, raise spark.collectives.stallTimeout."
            : "sent no heartbeat for %s: the process is frozen or cut off. If it only pauses to"
                + " collect garbage, raise spark.collectives.stallTimeout.";
    giveUp(silent, story.formatted(Texts.duration(now - silent.get(0).heardAt)), now);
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
      giveUp(lost, "was lost: " + reason, now);
      settleIfHalted(now);
    }
  }

  private void giveUp(List<Seat> lost, String story, long now) {
    Verdict verdict = Verdict.lost(Seat.describe(lost) + " " + story);
    Entry call = lost.get(0).lastCall();
    if (call != null) {
      verdict = verdict.adding("Its last known call was " + call + ".");
    }
    Halt current = halt(Halt.Cause.ending(verdict), now);
    for (Seat seat : lost) {
      gone.set(seat.rank);
      current.confirm(seat);
    }
  }

  /** Ends the attempt, unless it is already ending for another reason. */
  void end(Verdict verdict, long now) {
    halt(Halt.Cause.ending(verdict), now);
  }

  private Halt halt(Halt.Cause cause, long now) {
    if (halt == null) {
      halt = new Halt(charter, seats, cause, now);
      revision++;
    }
    halt.add(cause, now);
    return halt;
  }

  private void settleIfHalted(long now) {
    if (halt == null || !halt.isComplete(now)) {
      return;
    }
    Halt.Cause cause = halt.settle(votesPassed, recoveriesInARow, charter.limits().maxRecoveries());
    String flightTable = FlightTable.of(seats, charter, now);
    Incident incident = Incident.of(now - beganAt, cause.verdict(), flightTable, cause.thrown());
    revision++;
    if (cause.recoverable()) {
      recoveries.add(incident);
      if (recoveries.size() > MAX_RECOVERIES_KEPT) {
        recoveries.remove();
      }
      beginEpoch(cause.verdict());
      listener.recovering(charter.id(), cause.verdict(), flightTable);
    } else {
      ending = incident;
      failure = cause.verdict();
      listener.failed(charter.id(), failure, cause.thrown(), flightTable);
    }
  }

  private void beginEpoch(Verdict reason) {
    epoch++;
    recoveriesInARow++;
    recovery = reason;
    halt = null;
    longestTrails.clear();
    cards.clear();
    voters.clear();
    seats.forEach(Seat::forgetEpoch);
  }
}
