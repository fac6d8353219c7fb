package io.sparkcollectives.plugin;

import io.sparkcollectives.group.Coordinator;
import io.sparkcollectives.group.GroupId;
import java.time.Duration;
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

/** Tells the coordinator what Spark knows, and ends stages for which slots will not come. */
final class StageWatcher extends SparkListener {
  /** A stage that has been submitted. Spark would let it wait for slots for ever. */
  private static final class Stage {
    final int ranks;
    volatile boolean launched;
    boolean fillsAllSlots;
    volatile long hadSlotsAt = System.nanoTime();

    Stage(int ranks) {
      this.ranks = ranks;
    }
  }

  private final Coordinator coordinator;
  private final Slots slots;
  private final Enforcer enforcer;
  private final Seating seating;
  private final Duration resourceWait;
  private final Map<GroupId, Stage> stages = new ConcurrentHashMap<>();

  StageWatcher(
      Coordinator coordinator,
      Slots slots,
      Enforcer enforcer,
      Seating seating,
      Duration resourceWait) {
    this.seating = seating;
    this.coordinator = coordinator;
    this.slots = slots;
    this.enforcer = enforcer;
    this.resourceWait = resourceWait;
  }

  @Override
  public void onStageSubmitted(SparkListenerStageSubmitted event) {
    StageInfo stage = event.stageInfo();
    if (BarrierRdd.operatorOf(stage).isPresent()) {
      stages.put(new GroupId(stage.stageId(), stage.attemptNumber()), new Stage(stage.numTasks()));
    }
  }

  @Override
  public void onTaskStart(SparkListenerTaskStart event) {
    Stage stage = stages.get(new GroupId(event.stageId(), event.stageAttemptId()));
    if (stage != null) {
      if (!stage.launched) {
        seating.forget();
        stage.fillsAllSlots = stage.ranks == slots.now();
      }
      stage.launched = true;
      if (stage.fillsAllSlots) {
        TaskInfo task = event.taskInfo();
        seating.add(task.partitionId(), task.host(), task.executorId());
      }
    }
  }

  @Override
  public void onTaskEnd(SparkListenerTaskEnd event) {
    GroupId group = new GroupId(event.stageId(), event.stageAttemptId());
    if (stages.containsKey(group) && event.reason() instanceof TaskFailedReason failure) {
      String reason = failure.toErrorString().lines().findFirst().orElse("its task failed");
      coordinator.taskFailed(group, event.taskInfo().partitionId(), reason);
    }
  }

  @Override
  public void onStageCompleted(SparkListenerStageCompleted event) {
    StageInfo stage = event.stageInfo();
    GroupId group = new GroupId(stage.stageId(), stage.attemptNumber());
    if (stages.remove(group) != null) {
      Option<String> reason = stage.failureReason();
      coordinator.stageEnded(
          group, "Spark ended the stage" + (reason.isDefined() ? ": " + reason.get() : "."));
    }
  }

  @Override
  public void onExecutorAdded(SparkListenerExecutorAdded event) {
    seating.forget();
    slots.noteNewExecutor();
  }

  @Override
  public void onExecutorRemoved(SparkListenerExecutorRemoved event) {
    seating.forget();
    coordinator.executorLost(event.executorId(), event.reason());
  }

  void failStarvedStages() {
    stages.forEach(
        (group, stage) -> {
          long now = System.nanoTime();
          if (stage.launched || slots.now() >= stage.ranks) {
            stage.hadSlotsAt = now;
          } else if (Duration.ofNanos(now - stage.hadSlotsAt).compareTo(resourceWait) > 0) {
            IllegalStateException shortage = slots.shortage(stage.ranks);
            enforcer.failJob(group, String.valueOf(shortage.getMessage()), shortage);
          }
        });
  }
}
