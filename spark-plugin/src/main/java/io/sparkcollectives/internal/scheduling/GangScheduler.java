package io.sparkcollectives.internal.scheduling;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.executor.GangAdmission;
import io.sparkcollectives.internal.protocol.GroupId;
import io.sparkcollectives.internal.protocol.RankLocation;
import io.sparkcollectives.internal.scheduling.SlotOffers.Priority;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.StageInfo;
import org.apache.spark.scheduler.TaskInfo;
import org.jspecify.annotations.Nullable;
import scala.Option;

/**
 * Forms groups of ordinary tasks. One group gathers slots at a time, so that two cannot hold a part
 * each for ever. If it gets no further while others wait, it lets go, and later holds on for twice
 * as long.
 */
public final class GangScheduler implements GroupScheduler, GangAdmission {
  private static final long FIRST_HOLD_NANOS = TimeUnit.SECONDS.toNanos(5);

  /** Spark would start another twin at once. */
  private static final long TWIN_MILLIS = 1000;

  private static final class Gang {
    final GroupId id;
    final StageInfo stage;

    /** By rank, the tasks that wait for the others, or are the group once it has formed. */
    final SortedMap<Integer, TaskInfo> members = new TreeMap<>();

    final Set<Long> leaving = new HashSet<>();
    boolean formed;
    boolean hasGivenBack;
    long holdNanos = FIRST_HOLD_NANOS;
    long grewAt = System.nanoTime();
    long restsUntil = grewAt;

    Gang(GroupId id, StageInfo stage) {
      this.id = id;
      this.stage = stage;
    }
  }

  private record TaskId(GroupId group, long task) {}

  /** One attempt's exchange of messages. */
  private record Rendezvous(
      int ranks, SortedMap<Integer, String> messages, CompletableFuture<List<String>> all) {}

  private final SlotOffers offers;
  private final ExecutorDemand demand;
  private final PendingStages pending;
  private final Predicate<GroupId> hasBegun;

  /** In the order in which they may form. */
  private final Map<GroupId, Gang> gangs = new LinkedHashMap<>();

  private @Nullable Gang forming;

  // Executors' calls touch only these, so they never wait for Spark's scheduler.
  private final Set<GroupId> live = ConcurrentHashMap.newKeySet();
  private final Map<TaskId, CompletableFuture<Verdict>> verdicts = new ConcurrentHashMap<>();
  private final Map<GroupId, Rendezvous> rendezvous = new ConcurrentHashMap<>();

  /**
   * @param hasBegun says whether a group has formed or ended
   */
  public GangScheduler(SparkContext context, PendingStages pending, Predicate<GroupId> hasBegun) {
    this.offers = new SlotOffers(context);
    this.demand = new ExecutorDemand(context);
    this.pending = pending;
    this.hasBegun = hasBegun;
  }

  @Override
  public CompletableFuture<Verdict> join(GroupId group, long task) {
    CompletableFuture<Verdict> verdict = verdictOf(group, task);
    if (hasBegun.test(group) && !live.contains(group)) {
      verdicts.remove(new TaskId(group, task));
      verdict.complete(Verdict.GIVE_SLOT_BACK);
    }
    return verdict;
  }

  private CompletableFuture<Verdict> verdictOf(GroupId group, long task) {
    return verdicts.computeIfAbsent(new TaskId(group, task), unused -> new CompletableFuture<>());
  }

  @Override
  public CompletableFuture<List<String>> allGather(GroupId group, int rank, String message) {
    Rendezvous exchange = rendezvous.get(group);
    if (exchange == null) {
      return CompletableFuture.failedFuture(group.endedError());
    }
    exchange.messages.put(rank, message);
    if (exchange.messages.size() == exchange.ranks) {
      exchange.all.complete(List.copyOf(exchange.messages.values()));
    }
    return exchange.all;
  }

  @Override
  public synchronized void add(GroupId id, StageInfo stage) {
    live.add(id);
    gangs.put(id, new Gang(id, stage));
    demand.raise(stage);
    check();
  }

  /** Returns the group's tasks if this one completes it, and else none. */
  @Override
  public synchronized List<TaskInfo> taskStarted(GroupId id, TaskInfo task) {
    Gang gang = requireNonNull(gangs.get(id));
    CompletableFuture<Verdict> verdict = verdictOf(id, task.taskId());
    if (task.speculative()) {
      verdict.completeOnTimeout(Verdict.GIVE_SLOT_BACK, TWIN_MILLIS, TimeUnit.MILLISECONDS);
    } else if (gang.formed) {
      verdict.complete(verdict(gang, Decision.RETRY_STAGE));
    } else {
      check();
      gang.members.put(task.partitionId(), task);
      gang.grewAt = System.nanoTime();
      if (!gang.equals(forming)) {
        giveSlotsBack(gang);
      } else if (gang.members.size() == gang.stage.numTasks()) {
        form(gang);
        return List.copyOf(gang.members.values());
      }
    }
    return List.of();
  }

  private static Verdict verdict(Gang gang, Decision decision) {
    List<RankLocation> places =
        gang.members.values().stream()
            .map(task -> new RankLocation(task.executorId(), task.host()))
            .toList();
    Option<Object> shuffle = gang.stage.shuffleDepId();
    return new Verdict(decision, places, shuffle.isDefined() ? (Integer) shuffle.get() : -1);
  }

  private void form(Gang gang) {
    gang.formed = true;
    forming = null;
    rendezvous.put(
        gang.id, new Rendezvous(gang.members.size(), new TreeMap<>(), new CompletableFuture<>()));
    Verdict run = verdict(gang, Decision.RUN);
    gang.members.values().forEach(task -> verdictOf(gang.id, task.taskId()).complete(run));
    offers.set(gang.id, Priority.USUAL);
    check();
  }

  private void giveSlotsBack(Gang gang) {
    offers.set(gang.id, Priority.NEVER);
    for (TaskInfo task : gang.members.values()) {
      gang.hasGivenBack = true;
      gang.leaving.add(task.taskId());
      verdictOf(gang.id, task.taskId()).complete(Verdict.GIVE_SLOT_BACK);
    }
    gang.members.clear();
  }

  /** Returns whether the task was a rank of a group that had formed. */
  @Override
  public synchronized boolean taskEnded(GroupId id, TaskInfo task) {
    Gang gang = requireNonNull(gangs.get(id));
    verdictOf(id, task.taskId()).complete(Verdict.GIVE_SLOT_BACK);
    verdicts.remove(new TaskId(id, task.taskId()));
    TaskInfo member = gang.members.get(task.partitionId());
    boolean wasMember = member != null && member.taskId() == task.taskId();
    if (wasMember && !gang.formed) {
      gang.members.remove(task.partitionId());
    }
    if (gang.leaving.remove(task.taskId()) && gang.leaving.isEmpty() && gang.members.isEmpty()) {
      demand.renew(gang.stage);
    }
    return wasMember && gang.formed;
  }

  /** The task that Spark starts in its place ends the attempt, and must not wait behind others. */
  @Override
  public synchronized void rankLost(GroupId id) {
    offers.set(id, Priority.FIRST);
    pending.awaitEnd(id, requireNonNull(gangs.get(id)).stage.numTasks());
  }

  /** By now the group counts as begun, so tasks that come later are sent away. */
  @Override
  public synchronized void remove(GroupId id) {
    Gang gang = requireNonNull(gangs.remove(id));
    live.remove(id);
    forming = gang.equals(forming) ? null : forming;
    offers.forget(id);
    demand.end(gang.stage);
    for (TaskId task : List.copyOf(verdicts.keySet())) {
      if (task.group.equals(id)) {
        Optional.ofNullable(verdicts.remove(task))
            .ifPresent(it -> it.complete(Verdict.GIVE_SLOT_BACK));
      }
    }
    Optional.ofNullable(rendezvous.remove(id))
        .ifPresent(exchange -> exchange.all.completeExceptionally(id.endedError()));
    check();
  }

  /** Lets the next group form, and has one that gets no further let go. Call it often. */
  public synchronized void check() {
    long now = System.nanoTime();
    Gang stuck = forming;
    if (stuck != null
        && !stuck.members.isEmpty()
        && now - stuck.grewAt > stuck.holdNanos
        && (offers.othersWait(stuck.id) || ready(now).anyMatch(other -> !other.equals(stuck)))) {
      giveSlotsBack(stuck);
      stuck.restsUntil = now + stuck.holdNanos;
      stuck.holdNanos *= 2;
      gangs.put(stuck.id, requireNonNull(gangs.remove(stuck.id)));
      forming = null;
    }
    if (forming == null) {
      ready(now).findFirst().or(this::restingForNobody).ifPresent(this::admit);
    }
    for (Gang gang : gangs.values()) {
      if (!gang.formed) {
        offers.set(gang.id, gang.equals(forming) ? Priority.FIRST : Priority.NEVER);
      }
    }
  }

  private Stream<Gang> ready(long now) {
    return gangs.values().stream().filter(gang -> !gang.formed && now - gang.restsUntil >= 0);
  }

  private Optional<Gang> restingForNobody() {
    return gangs.values().stream()
        .filter(gang -> !gang.formed && gang.leaving.isEmpty() && !offers.othersWait(gang.id))
        .findFirst();
  }

  private void admit(Gang gang) {
    forming = gang;
    if (gang.hasGivenBack && gang.leaving.isEmpty()) {
      // The manager may have heard of the last tasks only after the renewal at their end.
      demand.renew(gang.stage);
    }
  }
}
