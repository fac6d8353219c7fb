package io.sparkcollectives.internal.scheduling;

import static java.util.stream.Collectors.joining;

import io.sparkcollectives.internal.common.Formatting;
import io.sparkcollectives.internal.conf.Settings;
import io.sparkcollectives.internal.coordinator.Coordinator;
import io.sparkcollectives.internal.protocol.FailureCause;
import io.sparkcollectives.internal.protocol.GroupId;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.TaskSchedulerImpl;
import scala.Option;

/**
 * The stages of which no rank has reported yet. Spark would let them wait for ever, and say
 * nothing. One that lacks executors fails after {@code resourceWait}, and the others are warned of.
 */
public final class PendingStages {
  private static final int MAX_SHOWN = 5;

  private static final class PendingStage {
    final int ranks;
    final boolean awaitsEnd;
    final long submittedAt = System.nanoTime();
    long hadSlotsAt = submittedAt;
    long warnedAt = submittedAt;
    volatile String launchedOn = "";

    PendingStage(int ranks, boolean awaitsEnd) {
      this.awaitsEnd = awaitsEnd;
      this.ranks = ranks;
    }
  }

  private final SparkContext context;
  private final Coordinator coordinator;
  private final AvailableSlots slots;
  private final SchedulerActions scheduler;
  private final Duration resourceWait;
  private final String advice;
  private final Map<GroupId, PendingStage> stages = new ConcurrentHashMap<>();

  public PendingStages(
      SparkContext context,
      Coordinator coordinator,
      AvailableSlots slots,
      SchedulerActions scheduler,
      Settings settings) {
    this.context = context;
    this.coordinator = coordinator;
    this.slots = slots;
    this.scheduler = scheduler;
    this.resourceWait = settings.resourceWait();
    this.advice =
        settings.gang()
            ? " The group takes them as they come free."
            : " Spark reserves none for a group, so let the other jobs end, or set %s=gang."
                .formatted(Settings.SCHEDULING.key());
  }

  void add(GroupId group, int ranks) {
    stages.put(group, new PendingStage(ranks, false));
  }

  /** Watches a gang that has lost a rank. Its attempt ends only once one of its tasks runs. */
  void awaitEnd(GroupId group, int ranks) {
    stages.compute(
        group, (id, was) -> was != null && was.awaitsEnd ? was : new PendingStage(ranks, true));
  }

  /** Notes where one of its tasks has been sent. By then all have been. */
  void launched(GroupId group, String rank) {
    PendingStage stage = stages.get(group);
    if (stage != null) {
      stage.launchedOn = rank;
    }
  }

  void remove(GroupId group) {
    stages.remove(group);
  }

  public void check() {
    stages
        .entrySet()
        .removeIf(each -> !each.getValue().awaitsEnd && coordinator.knows(each.getKey()));
    stages.forEach(this::check);
  }

  private void check(GroupId group, PendingStage stage) {
    long now = System.nanoTime();
    boolean launched = !stage.launchedOn.isEmpty();
    boolean lacksExecutors = !launched && slots.now() < stage.ranks;
    if (!lacksExecutors) {
      stage.hadSlotsAt = now;
    } else if (Duration.ofNanos(now - stage.hadSlotsAt).compareTo(resourceWait) > 0) {
      failForShortage(group, stage.ranks);
      return;
    }
    if (now - stage.warnedAt >= Coordinator.WARNING_NANOS) {
      stage.warnedAt = now;
      String waited = Formatting.duration(now - stage.submittedAt);
      scheduler.late(
          group,
          launched
              ? ("no task has started after %s, among them %s. Its executor is frozen, or slow to"
                      + " fetch the application's files.")
                  .formatted(waited, stage.launchedOn)
              : "%d slots have not been free at once for %s. The application has %d%s.%s"
                  .formatted(
                      stage.ranks,
                      waited,
                      slots.now(),
                      describeHolders(),
                      lacksExecutors ? slots.describeMissing() : advice));
    }
  }

  private void failForShortage(GroupId group, int ranks) {
    Optional<FailureCause> first = scheduler.firstCause(group.stage());
    String shortage = slots.describeShortage(ranks);
    String message =
        first
            .map(cause -> cause.adding("The stage cannot be retried: " + shortage).message())
            .orElse(shortage);
    scheduler.failJob(
        group,
        message,
        new IllegalStateException(message, first.map(FailureCause::toException).orElse(null)));
  }

  /** Names the stages whose tasks are running, and where. */
  private String describeHolders() {
    TaskSchedulerImpl tasks = (TaskSchedulerImpl) context.taskScheduler();
    Map<Integer, Set<String>> executorsByStage = new TreeMap<>();
    int held;
    // Spark guards the executors of its tasks with this lock.
    synchronized (tasks) {
      held = tasks.taskIdToTaskSetManager().size();
      tasks
          .taskIdToTaskSetManager()
          .forEach(
              (task, owner) -> {
                Option<String> executor = tasks.taskIdToExecutorId().get(task);
                if (executor.isDefined()) {
                  executorsByStage
                      .computeIfAbsent(owner.stageId(), unused -> new TreeSet<>())
                      .add(executor.get());
                }
              });
    }
    if (executorsByStage.isEmpty()) {
      return "";
    }
    return executorsByStage.entrySet().stream()
        .limit(MAX_SHOWN)
        .map(stage -> "stage " + stage.getKey() + " on " + describe(stage.getValue()))
        .collect(joining("; ", ", held by " + held + (held == 1 ? " task: " : " tasks: "), ""));
  }

  private static String describe(Set<String> executors) {
    return executors.size() > MAX_SHOWN
        ? executors.size() + " executors"
        : (executors.size() == 1 ? "executor " : "executors ") + String.join(", ", executors);
  }
}
