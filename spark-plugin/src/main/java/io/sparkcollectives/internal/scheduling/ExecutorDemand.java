package io.sparkcollectives.internal.scheduling;

import java.util.Optional;
import java.util.Properties;
import org.apache.spark.ExecutorAllocationManager;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerSpeculativeTaskSubmitted;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.StageInfo;
import scala.Option;

/**
 * Has dynamic allocation ask for executors for all of a gang's ranks. By itself it asks for only
 * {@code executorAllocationRatio} of them, and for none whose task has given its slot back.
 */
final class ExecutorDemand {
  private final SparkContext context;

  ExecutorDemand(SparkContext context) {
    this.context = context;
  }

  private Optional<SparkListener> manager() {
    Option<ExecutorAllocationManager> manager = context.executorAllocationManager();
    return manager.isDefined() ? Optional.of(manager.get().listener()) : Optional.empty();
  }

  /** Makes up for the ratio, with tasks that are counted and never run. */
  void raise(StageInfo stage) {
    double ratio = context.conf().getDouble("spark.dynamicAllocation.executorAllocationRatio", 1);
    int missing = (int) Math.ceil(stage.numTasks() / ratio) - stage.numTasks();
    manager()
        .ifPresent(
            counts -> {
              for (int index = -missing; index < 0; index++) {
                counts.onSpeculativeTaskSubmitted(
                    new SparkListenerSpeculativeTaskSubmitted(
                        stage.stageId(), stage.attemptNumber(), index, index));
              }
            });
  }

  /** Counts all of a stage's tasks as waiting again. None of them is running. */
  void renew(StageInfo stage) {
    end(stage);
    manager()
        .ifPresent(
            counts ->
                counts.onStageSubmitted(new SparkListenerStageSubmitted(stage, new Properties())));
    raise(stage);
  }

  /** The manager's own copy of this event may have come before the calls above. */
  void end(StageInfo stage) {
    manager().ifPresent(counts -> counts.onStageCompleted(new SparkListenerStageCompleted(stage)));
  }
}
