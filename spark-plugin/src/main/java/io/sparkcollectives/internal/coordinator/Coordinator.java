package io.sparkcollectives.internal.coordinator;

import io.sparkcollectives.internal.common.PauseAwareClock;
import io.sparkcollectives.internal.protocol.CallStats;
import io.sparkcollectives.internal.protocol.FailureCause;
import io.sparkcollectives.internal.protocol.GroupId;
import io.sparkcollectives.internal.protocol.GroupSpec;
import io.sparkcollectives.internal.protocol.Heartbeat;
import io.sparkcollectives.internal.protocol.HeartbeatResponse;
import io.sparkcollectives.internal.protocol.RankLocation;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The one place that decides votes, commits and recoveries, for all groups. It never blocks. */
public final class Coordinator {
  /** How often {@link #tick} should be called. */
  public static final long TICK_MILLIS = 100;

  /** How often a wait that has no deadline, or a long one, is logged. */
  public static final long WARNING_NANOS = TimeUnit.MINUTES.toNanos(1);

  /** A rank of a group that ended longer ago than this many finds no peers, and times out. */
  private static final int MAX_REMEMBERED = 10_000;

  private final PauseAwareClock clock;
  private final CoordinatorListener listener;
  private final Map<GroupId, GroupCoordinator> live = new LinkedHashMap<>();
  private final Map<GroupId, HeartbeatResponse> ended = new LinkedHashMap<>();

  /** Where tasks have been sent, for groups of which no rank has reported. */
  private final Map<GroupId, Map<Integer, RankLocation>> launched = new HashMap<>();

  private final OutputQueue output = new OutputQueue();
  private CallStats statsOfEnded = CallStats.NONE;
  private @Nullable Consumer<GroupSummary> archive;

  public Coordinator(PauseAwareClock clock, CoordinatorListener listener) {
    this.clock = clock;
    this.listener = listener;
  }

  public synchronized HeartbeatResponse onHeartbeat(Heartbeat heartbeat) {
    GroupId id = heartbeat.spec().id();
    HeartbeatResponse response = ended.get(id);
    if (response == null) {
      long now = clock.now();
      GroupCoordinator coordinator =
          live.computeIfAbsent(id, unused -> begin(heartbeat.spec(), now));
      output.add(id.stage(), heartbeat.rank(), coordinator.newLinesOf(heartbeat));
      coordinator.onHeartbeat(heartbeat, now);
      retireIfEnded(id, coordinator);
      response = coordinator.responseTo(heartbeat, now);
    }
    return response.failure() == null || listener.mayAnnounceFailure(id)
        ? response
        : response.beforeFailure();
  }

  private GroupCoordinator begin(GroupSpec spec, long now) {
    GroupCoordinator coordinator = new GroupCoordinator(spec, listener, now);
    Optional.ofNullable(launched.remove(spec.id()))
        .ifPresent(tasks -> tasks.forEach(coordinator::place));
    return coordinator;
  }

  public OutputQueue output() {
    return output;
  }

  /** Returns whether a rank of the group has reported, or the group has ended. */
  public synchronized boolean knows(GroupId id) {
    return live.containsKey(id) || ended.containsKey(id);
  }

  /** Notes where Spark has sent a task, so that a rank that never reports can be named. */
  public synchronized void taskLaunched(GroupId id, int rank, RankLocation location) {
    GroupCoordinator coordinator = live.get(id);
    if (coordinator != null) {
      coordinator.place(rank, location);
    } else if (!ended.containsKey(id)) {
      launched.computeIfAbsent(id, unused -> new HashMap<>()).put(rank, location);
    }
  }

  public synchronized void tick() {
    long now = clock.now();
    forEachLive(coordinator -> coordinator.tick(now));
  }

  public synchronized void executorLost(String executor, String reason) {
    long now = clock.now();
    Predicate<RankState> onIt =
        state -> state.location != null && state.location.executor().equals(executor);
    forEachLive(coordinator -> coordinator.lose(onIt, reason, now));
  }

  /** Fails a group one of whose tasks has failed, even if no rank has reported yet. */
  public synchronized void taskFailed(GroupId id, int rank, String reason) {
    GroupCoordinator coordinator = live.get(id);
    if (coordinator == null) {
      stageEnded(id, "rank " + rank + " was lost: " + reason);
    } else {
      coordinator.lose(state -> state.rank == rank, reason, clock.now());
      retireIfEnded(id, coordinator);
    }
  }

  /** Fails whatever ranks are left of a stage, and any that report later. */
  public synchronized void stageEnded(GroupId id, String reason) {
    GroupCoordinator coordinator = live.get(id);
    if (coordinator != null) {
      coordinator.end(FailureCause.lost(reason), clock.now());
    } else if (!ended.containsKey(id)) {
      remember(
          id,
          new HeartbeatResponse(
              1, 0, 0, false, false, null, FailureCause.lost(reason), List.of(), null));
    }
  }

  /** Returns what all ranks of all groups have reported so far, with each recovery counted once. */
  public synchronized CallStats stats() {
    return live.values().stream()
        .map(GroupCoordinator::stats)
        .reduce(statsOfEnded, CallStats::plus);
  }

  /** Returns the groups that have not ended, oldest first. It holds the lock only to copy them. */
  public List<GroupSummary> liveGroups() {
    List<GroupSnapshot> snapshots;
    synchronized (this) {
      long now = clock.now();
      snapshots = live.values().stream().map(coordinator -> coordinator.snapshot(now)).toList();
    }
    return snapshots.stream().map(GroupSnapshot::summary).toList();
  }

  /** From now on, hands over each group as it ends. That is under a lock, and must not block. */
  public synchronized void archiveTo(Consumer<GroupSummary> target) {
    archive = target;
  }

  private void forEachLive(Consumer<GroupCoordinator> action) {
    for (var group : new LinkedHashMap<>(live).entrySet()) {
      action.accept(group.getValue());
      retireIfEnded(group.getKey(), group.getValue());
    }
  }

  private void retireIfEnded(GroupId id, GroupCoordinator coordinator) {
    if (coordinator.hasEnded()) {
      live.remove(id);
      remember(id, coordinator.response());
      statsOfEnded = statsOfEnded.plus(coordinator.stats());
      if (archive != null) {
        archive.accept(coordinator.snapshot(clock.now()).summary());
      }
    }
  }

  private void remember(GroupId id, HeartbeatResponse last) {
    launched.remove(id);
    ended.put(id, last);
    if (ended.size() > MAX_REMEMBERED) {
      ended.remove(ended.keySet().iterator().next());
    }
  }
}
