package io.sparkcollectives.group;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The one place that decides votes, commits and recoveries, for all groups. It never blocks. */
public final class Coordinator {
  /** How often {@link #tick} should be called. */
  public static final long TICK_MILLIS = 100;

  /** A rank of a group that ended longer ago than this many finds no peers, and times out. */
  private static final int MAX_REMEMBERED = 10_000;

  /** Hears what the coordinator decides. It is called under a lock, and must not block. */
  public interface Listener {
    void late(GroupId group, String warning);

    void recovering(GroupId group, Verdict verdict, String flightTable);

    /**
     * Says that an attempt is over.
     *
     * @param thrown set if the cause is an exception from a rank's own code
     */
    void failed(GroupId group, Verdict verdict, @Nullable Fault thrown, String flightTable);

    /** Says that an executor has stopped answering, and should be killed. */
    void silent(String executor);
  }

  private final Ticks clock;
  private final Listener listener;
  private final Map<GroupId, Referee> live = new LinkedHashMap<>();
  private final Map<GroupId, Directive> ended = new LinkedHashMap<>();

  private Usage usageOfEnded = Usage.NONE;
  private @Nullable Consumer<GroupStatus> archive;

  public Coordinator(Ticks clock, Listener listener) {
    this.clock = clock;
    this.listener = listener;
  }

  public synchronized Directive hear(Report report) {
    GroupId id = report.charter().id();
    Directive last = ended.get(id);
    if (last != null) {
      return last;
    }
    long now = clock.now();
    Referee referee =
        live.computeIfAbsent(id, unused -> new Referee(report.charter(), listener, now));
    referee.hear(report, now);
    retireIfEnded(id, referee);
    return referee.directive(report.card() != null);
  }

  public synchronized void tick() {
    long now = clock.now();
    forEachLive(referee -> referee.tick(now));
  }

  public synchronized void executorLost(String executor, String reason) {
    long now = clock.now();
    Predicate<Seat> onIt =
        seat -> seat.identity != null && seat.identity.executor().equals(executor);
    forEachLive(referee -> referee.lose(onIt, reason, now));
  }

  /** Fails a group one of whose tasks has failed, even if no rank has reported yet. */
  public synchronized void taskFailed(GroupId id, int rank, String reason) {
    Referee referee = live.get(id);
    if (referee == null) {
      stageEnded(id, "rank " + rank + " was lost: " + reason);
    } else {
      referee.lose(seat -> seat.rank == rank, reason, clock.now());
      retireIfEnded(id, referee);
    }
  }

  /** Fails whatever ranks are left of a stage, and any that report later. */
  public synchronized void stageEnded(GroupId id, String reason) {
    Referee referee = live.get(id);
    if (referee != null) {
      referee.end(Verdict.lost(reason), clock.now());
    } else if (!ended.containsKey(id)) {
      remember(id, new Directive(1, 0, 0, false, null, Verdict.lost(reason), List.of()));
    }
  }

  /** Returns what all ranks of all groups have reported so far, with each recovery counted once. */
  public synchronized Usage usage() {
    return live.values().stream().map(Referee::usage).reduce(usageOfEnded, Usage::plus);
  }

  /** Returns the groups that have not ended, oldest first. It holds the lock only to copy them. */
  public List<GroupStatus> liveGroups() {
    List<Survey> surveys;
    synchronized (this) {
      long now = clock.now();
      surveys = live.values().stream().map(referee -> referee.survey(now)).toList();
    }
    return surveys.stream().map(Survey::status).toList();
  }

  /** From now on, hands over each group as it ends. That is under a lock, and must not block. */
  public synchronized void archiveTo(Consumer<GroupStatus> target) {
    archive = target;
  }

  private void forEachLive(Consumer<Referee> action) {
    for (var group : new LinkedHashMap<>(live).entrySet()) {
      action.accept(group.getValue());
      retireIfEnded(group.getKey(), group.getValue());
    }
  }

  private void retireIfEnded(GroupId id, Referee referee) {
    if (referee.hasEnded()) {
      live.remove(id);
      remember(id, referee.directive(false));
      usageOfEnded = usageOfEnded.plus(referee.usage());
      if (archive != null) {
        archive.accept(referee.survey(clock.now()).status());
      }
    }
  }

  private void remember(GroupId id, Directive last) {
    ended.put(id, last);
    if (ended.size() > MAX_REMEMBERED) {
      ended.remove(ended.keySet().iterator().next());
    }
  }
}
