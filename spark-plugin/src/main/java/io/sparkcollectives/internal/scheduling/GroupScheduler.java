package io.sparkcollectives.internal.scheduling;

import io.sparkcollectives.internal.protocol.GroupId;
import java.util.List;
import org.apache.spark.scheduler.StageInfo;
import org.apache.spark.scheduler.TaskInfo;

/** Decides which of a stage's tasks are its group's ranks. */
public interface GroupScheduler {
  /** Spark itself starts and ends a barrier stage's tasks together, so each of them is a rank. */
  GroupScheduler BARRIER = new GroupScheduler() {};

  default void add(GroupId id, StageInfo stage) {}

  /** Returns the tasks that have become ranks now that this one has started. */
  default List<TaskInfo> taskStarted(GroupId id, TaskInfo task) {
    return List.of(task);
  }

  /** Returns whether the task was a rank. */
  default boolean taskEnded(GroupId id, TaskInfo task) {
    return true;
  }

  default void rankLost(GroupId id) {}

  /** Call it once the coordinator knows of the stage's end. */
  default void remove(GroupId id) {}
}
