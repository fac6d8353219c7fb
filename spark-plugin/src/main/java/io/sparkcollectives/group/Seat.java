package io.sparkcollectives.group;

import static java.util.stream.Collectors.joining;

import io.sparkcollectives.transport.Team;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** What the coordinator knows of one rank. Times are the coordinator's ticks. */
final class Seat {
  final int rank;
  @Nullable Identity identity;
  String gpu = "";
  Usage usage = Usage.NONE;

  /** The newest report of the current epoch. */
  @Nullable Report report;

  long heardAt;

  /** When it was first seen in its current transfer or vote. */
  long waitingSince;

  /** When its transfer last moved data, or last had a reason not to. */
  long progressAt;

  /** When it last had a good reason for not arriving. */
  long excusedAt;

  private long serial;
  private Map<Lane, Trail> trails = Map.of();

  Seat(int rank, long now) {
    this.rank = rank;
    this.heardAt = now;
  }

  /** Returns a seat that later reports do not change. */
  Seat copy() {
    Seat copy = new Seat(rank, heardAt);
    copy.identity = identity;
    copy.gpu = gpu;
    copy.usage = usage;
    copy.report = report;
    copy.waitingSince = waitingSince;
    copy.progressAt = progressAt;
    copy.excusedAt = excusedAt;
    copy.serial = serial;
    copy.trails = trails;
    return copy;
  }

  /** Notes a sign of life, and returns false for a report that has been overtaken or repeated. */
  boolean hear(Report next, long now) {
    if (next.serial() <= serial) {
      return false;
    }
    serial = next.serial();
    identity = next.identity();
    gpu = next.gpu();
    usage = next.usage();
    heardAt = now;
    return true;
  }

  void accept(Report next, long now) {
    Report previous = report;
    if (previous == null || !isSameWait(previous, next)) {
      waitingSince = now;
      progressAt = now;
    } else if (bytesMoved(previous) != bytesMoved(next)) {
      progressAt = now;
    }
    if (previous == null || previous.activity() == Activity.LOADING) {
      excusedAt = now;
    }
    report = next;
    trails = new HashMap<>();
    next.trails().forEach(trail -> trails.put(trail.lane(), trail));
  }

  void forgetEpoch() {
    report = null;
    trails = Map.of();
  }

  private static boolean isSameWait(Report before, Report after) {
    Pending then = before.pending();
    Pending now = after.pending();
    if (then == null || now == null) {
      return then == null
          && now == null
          && before.activity() == after.activity()
          && before.votesPassed() == after.votesPassed();
    }
    return then.first().equals(now.first()) && then.watched() == now.watched();
  }

  private static long bytesMoved(Report report) {
    return report.pending() == null ? 0 : report.pending().bytesMoved();
  }

  @Nullable Pending pending() {
    return report == null ? null : report.pending();
  }

  Activity activity() {
    return report == null ? Activity.JOINING : report.activity();
  }

  @Nullable Entry lastCall() {
    List<Entry> recent = report == null ? List.of() : report.recent();
    return recent.isEmpty() ? null : recent.get(recent.size() - 1);
  }

  /** Returns whether it has missed enough heartbeats for that to be worth saying. */
  boolean isSilent(Charter charter, long now) {
    return now - heardAt > Math.max(5 * charter.heartbeatNanos(), 1_000_000_000L);
  }

  /** Says what it is doing, as the rest of a sentence that begins with the rank. */
  String describeState(Function<Entry, String> describeCall) {
    if (report == null) {
      return "has not reported";
    }
    Fault fault = report.fault();
    Pending pending = report.pending();
    String place =
        pending == null
            ? report.activity().describe()
            : "is in " + describeCall.apply(pending.first());
    if (fault == null) {
      return place;
    }
    return fault.kind() == Fault.Kind.TRANSPORT ? place + ", with an error" : "has failed";
  }

  List<Trail> trails() {
    return report == null ? List.of() : report.trails();
  }

  @Nullable Trail trail(Lane lane) {
    return trails.get(lane);
  }

  /** Returns the ranks that take part in a lane's calls. */
  static List<Seat> on(Lane lane, List<Seat> seats) {
    if (lane.isPair()) {
      return List.of(seats.get(lane.from()), seats.get(lane.to()));
    }
    return lane.team() == Team.WHOLE_GROUP
        ? seats
        : seats.stream().filter(seat -> seat.trails.containsKey(lane)).toList();
  }

  /** Returns whether it is voting in the vote after {@code votesPassed}. */
  boolean isVoting(long votesPassed) {
    return report != null && report.activity().isVote() && report.votesPassed() == votesPassed;
  }

  /** Names some ranks, and no more than fit a line. */
  static String describe(List<Seat> seats) {
    int shown = seats.size() <= 5 ? seats.size() : 3;
    String named = seats.stream().limit(shown).map(Seat::toString).collect(joining(", "));
    return shown == seats.size() ? named : named + " and " + (seats.size() - shown) + " more ranks";
  }

  @Override
  public String toString() {
    return identity == null ? "rank " + rank : identity.describe(rank);
  }
}
