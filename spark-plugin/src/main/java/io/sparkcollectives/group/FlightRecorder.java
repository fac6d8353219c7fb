package io.sparkcollectives.group;

import io.sparkcollectives.transport.Team;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** A rank's calls on all of its lanes. Its {@link Member} guards it. */
final class FlightRecorder {
  private static final int RECENT = 3;

  private final int history;
  private final Map<Lane, LaneLog> logs = new LinkedHashMap<>();
  private final Deque<Entry> recent = new ArrayDeque<>();
  private Set<Lane> savedLanes = Set.of();

  FlightRecorder(int history) {
    this.history = history;
    join(Lane.SETUP);
    join(Lane.ofTeam(Team.WHOLE_GROUP));
  }

  /** Adds a lane. That a rank reports a split's lane is how the coordinator knows its members. */
  LaneLog join(Lane lane) {
    return logs.computeIfAbsent(lane, unused -> new LaneLog(lane, history));
  }

  boolean has(Lane lane) {
    return logs.containsKey(lane);
  }

  Entry record(Lane lane, Call call) {
    Entry entry = join(lane).add(call);
    if (recent.size() == RECENT) {
      recent.remove();
    }
    recent.add(entry);
    return entry;
  }

  void save() {
    savedLanes = Set.copyOf(logs.keySet());
    logs.values().forEach(LaneLog::save);
  }

  /** Forgets the calls and splits since {@link #save}. */
  void restore() {
    logs.keySet().retainAll(savedLanes);
    logs.values().forEach(LaneLog::restore);
  }

  /** Starts set-up from its first step, as each rebuilding does. */
  void restartSetup() {
    logs.put(Lane.SETUP, new LaneLog(Lane.SETUP, history));
  }

  List<Entry> recent() {
    return List.copyOf(recent);
  }

  List<Trail> trails(List<Entry> unfinished, boolean inFull) {
    Map<Lane, Long> counts =
        unfinished.stream().collect(Collectors.groupingBy(Entry::lane, Collectors.counting()));
    List<Trail> trails = new ArrayList<>();
    logs.forEach((lane, log) -> trails.add(log.trail(counts.getOrDefault(lane, 0L), inFull)));
    return trails;
  }
}
