package io.sparkcollectives.group;

import static java.util.Objects.requireNonNullElse;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.stream.Collectors;

/** Finds where the ranks' calls differ, from their reports. */
final class Disagreements {
  private static final String SAME_CALLS =
      "Every rank must make the same calls in the same order, even one with no rows.";
  private static final int MAX_SIDES = 6;

  private final List<Seat> seats;
  private final long votesPassed;
  private final List<Seat> voters;
  private final Map<Lane, Seat> leaders = new LinkedHashMap<>();

  private Disagreements(List<Seat> seats, long votesPassed) {
    this.seats = seats;
    this.votesPassed = votesPassed;
    this.voters = seats.stream().filter(seat -> seat.isVoting(votesPassed)).toList();
    for (Seat seat : seats) {
      for (Trail trail : seat.trails()) {
        leaders.merge(
            trail.lane(),
            seat,
            (leader, next) -> trail.issued() > issued(leader, trail.lane()) ? next : leader);
      }
    }
  }

  /** If all ranks are voting and this finds nothing, all have made the same calls. */
  static Optional<Verdict> find(List<Seat> seats, long votesPassed) {
    Disagreements search = new Disagreements(seats, votesPassed);
    return search
        .onAnyLane(search::differentCalls)
        .or(() -> search.onAnyLane(search::missingCalls))
        .or(search::differentVotes)
        .map(Verdict::mismatch);
  }

  private Optional<String> onAnyLane(BiFunction<Lane, Seat, Optional<String>> check) {
    return leaders.entrySet().stream()
        .flatMap(leader -> check.apply(leader.getKey(), leader.getValue()).stream())
        .findFirst();
  }

  private static Trail trail(Seat seat, Lane lane) {
    return requireNonNullElse(seat.trail(lane), new Trail(lane, 0, List.of()));
  }

  private static long issued(Seat seat, Lane lane) {
    return trail(seat, lane).issued();
  }

  private Optional<String> differentCalls(Lane lane, Seat leader) {
    List<Seat> members = Seat.on(lane, seats);
    return members.stream()
        .map(seat -> trail(seat, lane).firstConflictWith(trail(leader, lane)))
        .filter(number -> number > 0)
        .min(Long::compare)
        .map(number -> describeSides(lane, number, members));
  }

  private record Side(Call call, List<Seat> seats) {}

  private static String describeSides(Lane lane, long number, List<Seat> members) {
    Map<Long, Side> byHash = new LinkedHashMap<>();
    for (Seat seat : members) {
      trail(seat, lane)
          .callAt(number)
          .map(
              call ->
                  byHash.computeIfAbsent(call.hash(lane), h -> new Side(call, new ArrayList<>())))
          .ifPresent(side -> side.seats().add(seat));
    }
    List<Side> sides = List.copyOf(byHash.values());
    if (sides.size() < 2) {
      return "Ranks disagree on a call at or before %s, too long ago for the flight recorder. %s"
          .formatted(lane.describe(number), SAME_CALLS);
    }
    StringBuilder text = new StringBuilder("Ranks disagree on " + lane.describe(number) + ": ");
    text.append(contrast(lane, sides.get(0), sides.get(1))).append(". ").append(SAME_CALLS);
    for (Side side : sides.subList(0, Math.min(sides.size(), MAX_SIDES))) {
      text.append("\n  ").append(side.call()).append(" on ").append(Seat.describe(side.seats()));
    }
    return text.toString();
  }

  private static String contrast(Lane lane, Side one, Side other) {
    Call a = one.call();
    Call b = other.call();
    String first = "rank " + one.seats().get(0).rank;
    String second = ", rank " + other.seats().get(0).rank;
    if (!lane.isPair() && !a.name().equals(b.name())) {
      return first + " called " + a.name() + second + " called " + b.name();
    } else if (a.type() != b.type()) {
      return first + " passed " + a.type() + second + " passed " + b.type();
    } else if (a.count() != b.count()) {
      return first + " passed " + a.count() + " elements" + second + " passed " + b.count();
    } else if (a.op() != b.op()) {
      return first + " passed " + a.op() + second + " passed " + b.op();
    } else if (a.root() != b.root()) {
      return first + " passed root " + a.root() + second + " passed root " + b.root();
    }
    return first + " called " + a + second + " called " + b;
  }

  /** A voter makes no more calls, so it is already too late for one that another rank has made. */
  private Optional<String> missingCalls(Lane lane, Seat leader) {
    if (voters.isEmpty()) {
      return Optional.empty();
    }
    List<Seat> behind =
        Seat.on(lane, seats).stream()
            .filter(seat -> seat.isVoting(votesPassed) && issued(seat, lane) < issued(leader, lane))
            .toList();
    if (behind.isEmpty()) {
      return Optional.empty();
    }
    long number = issued(behind.get(0), lane) + 1;
    return Optional.of(
        "%s %s without %s%s, which %s has called. %s"
            .formatted(
                Seat.describe(behind),
                behind.get(0).activity() == Activity.COMMITTING
                    ? "returned"
                    : "ended a withRecovery step",
                lane.describe(number),
                trail(leader, lane).callAt(number).map(call -> ", " + call).orElse(""),
                leader,
                SAME_CALLS));
  }

  private Optional<String> differentVotes() {
    Map<Boolean, List<Seat>> returned =
        voters.stream()
            .collect(Collectors.partitioningBy(seat -> seat.activity() == Activity.COMMITTING));
    List<Seat> gone = returned.getOrDefault(true, List.of());
    List<Seat> stepping = returned.getOrDefault(false, List.of());
    return gone.isEmpty() || stepping.isEmpty()
        ? Optional.empty()
        : Optional.of(
            "%s returned without the withRecovery step that %s ran. %s"
                .formatted(Seat.describe(gone), Seat.describe(stepping), SAME_CALLS));
  }
}
