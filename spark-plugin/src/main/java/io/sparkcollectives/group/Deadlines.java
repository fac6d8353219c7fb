package io.sparkcollectives.group;

import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.ToLongFunction;

/** Tells a late rank from a stuck operation and a deadlock, and holds each to its own deadline. */
final class Deadlines {
  private static final long WARNING_NANOS = TimeUnit.MINUTES.toNanos(1);

  /** NCCL shows no progress within an operation, so a large one is allowed this poor speed. */
  private static final double SLOWEST_BYTES_PER_NANO = (32 << 20) / 1e9;

  private static final int MAX_CYCLE_SHOWN = 8;

  private final Charter charter;
  private final List<Seat> seats;
  private final Consumer<String> warn;
  private long warnedAt;

  Deadlines(Charter charter, List<Seat> seats, Consumer<String> warn, long now) {
    this.charter = charter;
    this.seats = seats;
    this.warn = warn;
    this.warnedAt = now;
  }

  Optional<Verdict> check(long votesPassed, long now) {
    WaitGraph graph = new WaitGraph(seats, votesPassed);
    if (graph.waiters().isEmpty()) {
      return Optional.empty();
    }
    List<Seat> cycle = graph.cycle();
    if (!cycle.isEmpty()) {
      return Optional.of(Verdict.mismatch(describeCycle(cycle)));
    }
    seats.stream().filter(graph::isHeldUp).forEach(seat -> seat.excusedAt = now);
    Set<WaitGraph.Goal> incomplete = graph.incomplete();
    for (var goal : graph.waiters().entrySet()) {
      List<Seat> waiters = goal.getValue();
      Optional<Verdict> verdict;
      if (incomplete.contains(goal.getKey())) {
        waiters.forEach(waiter -> waiter.progressAt = now);
        verdict = late(waiters, graph.absentFrom(goal.getKey()), now);
      } else {
        verdict = stuck(waiters);
      }
      if (verdict.isPresent()) {
        return verdict;
      }
    }
    return Optional.empty();
  }

  private Optional<Verdict> late(List<Seat> waiters, List<Seat> absent, long now) {
    Seat waiter = Collections.min(waiters, Comparator.comparingLong(seat -> seat.waitingSince));
    // Only time that both ranks' reports cover counts: a silent rank is not a late one.
    ToLongFunction<Seat> lateness =
        seat ->
            seat.activity() == Activity.LOADING
                ? 0
                : Math.min(seat.heardAt, waiter.heardAt)
                    - Math.max(waiter.waitingSince, seat.excusedAt);
    Seat latest = absent.stream().max(Comparator.comparingLong(lateness)).orElse(null);
    long nanos = latest == null ? 0 : lateness.applyAsLong(latest);
    long timeout = charter.limits().timeout().toNanos();
    boolean joining = latest != null && latest.activity() == Activity.JOINING;
    long limit = joining ? Math.min(timeout, stallNanos() + charter.formingNanos()) : timeout;
    if (latest == null
        || (nanos < limit && (nanos < WARNING_NANOS || now - warnedAt < WARNING_NANOS))) {
      return Optional.empty();
    }
    List<Seat> late = absent.stream().filter(seat -> lateness.applyAsLong(seat) > 0).toList();
    String facts =
        "%s did not arrive within %s at %s, where %s is waiting. Rank %d %s."
            .formatted(
                Seat.describe(late),
                Texts.duration(nanos),
                describeWait(waiter),
                waiter,
                latest.rank,
                latest.pending() != null && !latest.pending().arrived()
                    ? "has earlier work on its stream that has not ended"
                    : latest.activity().describe());
    if (nanos < limit) {
      warnedAt = now;
      warn.accept(facts);
      return Optional.empty();
    }
    String fix =
        joining
            ? " See its executor's log for why it could not start its communicator."
            : " If it needs longer, raise spark.collectives.timeout.";
    return Optional.of(new Verdict(Verdict.Kind.TIMEOUT, !joining, facts + fix));
  }

  private Optional<Verdict> stuck(List<Seat> waiters) {
    long progressAt = 0;
    long heardAt = 0;
    long allowance = 0;
    for (Seat waiter : waiters) {
      progressAt = Math.max(progressAt, waiter.progressAt);
      heardAt = Math.max(heardAt, waiter.heardAt);
      allowance = Math.max(allowance, allowance(waiter));
    }
    if (heardAt - progressAt < stallNanos() + allowance) {
      return Optional.empty();
    }
    String message =
        ("All ranks arrived at %s, but it has not moved for %s on %s. Check the network between"
                + " these hosts; if it is only slow, raise spark.collectives.stallTimeout.")
            .formatted(
                describeWait(waiters.get(0)),
                Texts.duration(heardAt - progressAt),
                Seat.describe(waiters));
    return Optional.of(new Verdict(Verdict.Kind.TIMEOUT, false, message));
  }

  private long allowance(Seat waiter) {
    Pending pending = waiter.pending();
    if (pending == null) {
      return 0;
    }
    boolean forming =
        waiter.activity() == Activity.JOINING
            || pending.first().call().name().equals(Call.SPLIT.name());
    return forming ? charter.formingNanos() : (long) (pending.bytes() / SLOWEST_BYTES_PER_NANO);
  }

  private long stallNanos() {
    return charter.limits().stallTimeout().toNanos();
  }

  private static String describeCycle(List<Seat> cycle) {
    StringBuilder text = new StringBuilder("Ranks wait for each other in a cycle of ");
    text.append(cycle.size())
        .append(". Order the calls alike on all ranks, or use sendRecv or group.");
    for (int i = 0; i < Math.min(cycle.size(), MAX_CYCLE_SHOWN); i++) {
      text.append(
          "\n  %s waits for rank %d at %s"
              .formatted(
                  cycle.get(i),
                  cycle.get((i + 1) % cycle.size()).rank,
                  describeWait(cycle.get(i))));
    }
    return text.toString();
  }

  private static String describeWait(Seat waiter) {
    Pending pending = waiter.pending();
    if (pending != null) {
      return pending.first().toString();
    }
    return waiter.activity() == Activity.COMMITTING
        ? "the end of the stage"
        : "the end of a withRecovery step";
  }
}
