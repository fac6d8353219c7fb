package io.sparkcollectives.internal.scheduling;

import io.sparkcollectives.internal.coordinator.Coordinator;
import io.sparkcollectives.internal.protocol.GroupId;
import io.sparkcollectives.internal.protocol.RankLocation;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorAdded;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.SparkListenerTaskStart;
import org.apache.spark.scheduler.StageInfo;
import org.apache.spark.scheduler.TaskInfo;
import scala.Option;

/** Passes on what Spark knows of the groups' stages and tasks. */
public final class StageListener extends SparkListener {

  private static final class SubmittedStage {
    final int ranks;
    boolean launched;
    boolean fillsAllSlots;

    SubmittedStage(int ranks) {
      this.ranks = ranks;
    }
  }

  private final Coordinator coordinator;
  private final AvailableSlots slots;
  private final SchedulerActions scheduler;
  private final RankLocality locality;
  private final PendingStages pending;
  private final GroupScheduler groups;
  private final Map<GroupId, SubmittedStage> stages = new ConcurrentHashMap<>();

  public StageListener(
      Coordinator coordinator,
      AvailableSlots slots,
      SchedulerActions scheduler,
      RankLocality locality,
      PendingStages pending,
      GroupScheduler groups) {
    this.groups = groups;
    this.locality = locality;
    this.coordinator = coordinator;
    this.slots = slots;
    this.scheduler = scheduler;
    this.pending = pending;
  }

  @Override
  public void onStageSubmitted(SparkListenerStageSubmitted event) {
    StageInfo stage = event.stageInfo();
    if (GroupRdd.operatorOf(stage).isPresent()) {
      GroupId group = new GroupId(stage.stageId(), stage.attemptNumber());
      stages.put(group, new SubmittedStage(stage.numTasks()));
      pending.add(group, stage.numTasks());
      groups.add(group, stage);
    }
  }

  @Override
  public void onTaskStart(SparkListenerTaskStart event) {
    GroupId group = new GroupId(event.stageId(), event.stageAttemptId());
    SubmittedStage stage = stages.get(group);
    if (stage != null) {
      groups.taskStarted(group, event.taskInfo()).forEach(rank -> launched(group, stage, rank));
    }
  }

  private void launched(GroupId group, SubmittedStage stage, TaskInfo task) {
    RankLocation location = new RankLocation(task.executorId(), task.host());
    pending.launched(group, location.describe(task.partitionId()));
    coordinator.taskLaunched(group, task.partitionId(), location);
    if (!stage.launched) {
      locality.forget();
      stage.fillsAllSlots = stage.ranks == slots.now();
    }
    stage.launched = true;
    if (stage.fillsAllSlots) {
      locality.add(task.partitionId(), task.host(), task.executorId());
    }
  }

  @Override
  public void onTaskEnd(SparkListenerTaskEnd event) {
    GroupId group = new GroupId(event.stageId(), event.stageAttemptId());
    if (stages.containsKey(group)
        && groups.taskEnded(group, event.taskInfo())
        && event.reason() instanceof TaskFailedReason failure) {
      groups.rankLost(group);
      String reason = failure.toErrorString().lines().findFirst().orElse("its task failed");
      coordinator.taskFailed(group, event.taskInfo().partitionId(), reason);
    }
  }

  @Override
  public void onStageCompleted(SparkListenerStageCompleted event) {
    StageInfo stage = event.stageInfo();
    GroupId group = new GroupId(stage.stageId(), stage.attemptNumber());
    if (stages.remove(group) != null) {
      pending.remove(group);
      Option<String> reason = stage.failureReason();
      if (reason.isEmpty()) {
        scheduler.stagePassed(stage.stageId());
      }
      coordinator.stageEnded(
          group, "Spark ended the stage" + (reason.isDefined() ? ": " + reason.get() : "."));
      groups.remove(group);
    }
  }

  @Override
  public void onExecutorAdded(SparkListenerExecutorAdded event) {
    locality.forget();
  }

  @Override
  public void onExecutorRemoved(SparkListenerExecutorRemoved event) {
    locality.forget();
    coordinator.executorLost(event.executorId(), event.reason());
  }
}
