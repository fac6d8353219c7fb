package io.sparkcollectives.group;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * A copy of what a {@link Referee} knows, from which a {@link GroupStatus} is worked out once the
 * coordinator's lock has been let go.
 */
record Survey(
    Charter charter,
    List<Seat> seats,
    Directive directive,
    boolean committed,
    Usage usage,
    List<Incident> recoveries,
    @Nullable Incident failure,
    long beganAt,
    long now) {
  /** A straggler lags by this much, and by a tenth of the group's life. Less is only noise. */
  private static final long LEAST_LAG_NANOS = TimeUnit.SECONDS.toNanos(1);

  private static final int MAX_DOING_CHARS = 200;

  GroupStatus status() {
    long age = now - beganAt;
    long[] awaited =
        directive.halted() || committed
            ? new long[seats.size()]
            : new WaitGraph(seats, directive.votesPassed()).nanosAwaited(now);
    long medianWait = medianWait();
    List<RankStatus> ranks = new ArrayList<>(seats.size());
    for (Seat seat : seats) {
      // All ranks start and end together, so the one that waits least is the one that is waited
      // for.
      long lag = medianWait - seat.usage.waitNanos();
      ranks.add(
          new RankStatus(
              seat.rank,
              seat.identity,
              seat.gpu,
              Texts.cut(doing(seat), MAX_DOING_CHARS),
              seat.usage,
              awaited[seat.rank],
              lag >= Math.max(LEAST_LAG_NANOS, age / 10) ? lag : 0,
              seat.identity != null && seat.isSilent(charter, now) ? now - seat.heardAt : 0));
    }
    return new GroupStatus(charter.id(), state(), age, usage, ranks, recoveries, failure);
  }

  /** Takes the higher of two middle values, so that one rank of two can be a straggler. */
  private long medianWait() {
    long[] waits = seats.stream().mapToLong(seat -> seat.usage.waitNanos()).sorted().toArray();
    return waits[waits.length / 2];
  }

  private GroupStatus.State state() {
    if (committed) {
      return GroupStatus.State.COMMITTED;
    } else if (failure != null) {
      return GroupStatus.State.FAILED;
    } else if (directive.halted()) {
      return GroupStatus.State.HALTED;
    } else if (seats.stream().noneMatch(seat -> seat.activity() == Activity.JOINING)) {
      return GroupStatus.State.RUNNING;
    }
    return directive.epoch() == 0 ? GroupStatus.State.FORMING : GroupStatus.State.RECOVERING;
  }

  private static String doing(Seat seat) {
    String state = seat.describeState(Entry::toString);
    Pending pending = seat.pending();
    if (pending != null) {
      return pending.arrived() ? state : state + ", behind earlier work on its stream";
    }
    Entry last = seat.lastCall();
    return last == null || last.lane().equals(Lane.SETUP)
        ? state
        : state + " after " + last.lane().describe(last.number());
  }
}
