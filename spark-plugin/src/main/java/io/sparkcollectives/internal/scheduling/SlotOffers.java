package io.sparkcollectives.internal.scheduling;

import io.sparkcollectives.internal.protocol.GroupId;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.Map;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.Pool;
import org.apache.spark.scheduler.SchedulingMode;
import org.apache.spark.scheduler.TaskSchedulerImpl;
import org.apache.spark.scheduler.TaskSetManager;
import scala.Option;
import scala.collection.mutable.ArrayBuffer;

/** Decides when Spark offers slots to a gang's tasks, by the pool in which their task set lies. */
final class SlotOffers {
  /** A task set's place in the order of offers. */
  enum Priority {
    /** Before all other stages, so that busy ones cannot take each slot that comes free. */
    FIRST,
    USUAL,
    NEVER
  }

  private final SparkContext context;
  private final Map<GroupId, Pool> homes = new HashMap<>();
  private final Map<Priority, Pool> pools = new EnumMap<>(Priority.class);

  SlotOffers(SparkContext context) {
    this.context = context;
  }

  private TaskSchedulerImpl scheduler() {
    return (TaskSchedulerImpl) context.taskScheduler();
  }

  /** Does nothing while Spark has yet to make the task set, so call it again. */
  @SuppressWarnings("ReferenceEquality")
  void set(GroupId group, Priority priority) {
    synchronized (scheduler()) {
      Option<TaskSetManager> found =
          scheduler().taskSetManagerForAttempt(group.stage(), group.attempt());
      if (found.isEmpty()) {
        return;
      }
      TaskSetManager tasks = found.get();
      Pool from = tasks.parent();
      Pool home = homes.computeIfAbsent(group, unused -> from);
      Pool to = priority == Priority.USUAL ? home : pools.computeIfAbsent(priority, this::addPool);
      if (to == from) {
        return;
      }
      from.decreaseRunningTasks(tasks.runningTasks());
      from.removeSchedulable(tasks);
      to.addSchedulable(tasks);
      to.increaseRunningTasks(tasks.runningTasks());
    }
    scheduler().backend().reviveOffers();
  }

  void forget(GroupId group) {
    homes.remove(group);
  }

  /** A pool comes before any task set in FIFO order, and one below its minimum share in FAIR. */
  private Pool addPool(Priority priority) {
    Pool pool =
        priority == Priority.FIRST
            ? new Pool("collectives-forming", SchedulingMode.FIFO(), Integer.MAX_VALUE, 1)
            : new Pool("collectives-waiting", SchedulingMode.FIFO(), 0, 1) {
              @Override
              public ArrayBuffer<TaskSetManager> getSortedTaskSetQueue() {
                return new ArrayBuffer<>();
              }
            };
    scheduler().rootPool().addSchedulable(pool);
    return pool;
  }

  /** Returns whether tasks of any other stage wait for a slot, and may be offered one. */
  boolean othersWait(GroupId group) {
    synchronized (scheduler()) {
      return scheduler()
          .rootPool()
          .getSortedTaskSetQueue()
          .exists(
              tasks ->
                  tasks.stageId() != group.stage()
                      && !tasks.isZombie()
                      && tasks.runningTasks() + tasks.tasksSuccessful() < tasks.numTasks());
    }
  }
}
