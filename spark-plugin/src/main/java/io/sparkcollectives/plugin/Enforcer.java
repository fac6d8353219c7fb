package io.sparkcollectives.plugin;

import io.sparkcollectives.api.CollectiveException;
import io.sparkcollectives.group.Fault;
import io.sparkcollectives.group.GroupId;
import io.sparkcollectives.group.Verdict;
import io.sparkcollectives.rank.LoggingListener;
import java.util.concurrent.Executor;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.TaskSchedulerImpl;
import org.apache.spark.scheduler.TaskSetManager;
import org.jspecify.annotations.Nullable;
import scala.Option;

/** Carries out in Spark what the coordinator decides. */
final class Enforcer extends LoggingListener {
  private final SparkContext context;
  private final Executor chores;
  private final ClassLoader applicationClasses = Thread.currentThread().getContextClassLoader();

  Enforcer(SparkContext context, Executor chores) {
    this.context = context;
    this.chores = chores;
  }

  @Override
  public void failed(GroupId group, Verdict verdict, @Nullable Fault fault, String flightTable) {
    if (verdict.fatal()) {
      // This is queued before any rank hears the verdict, so Spark never starts a retry.
      failJob(group, verdict.message(), fault == null ? verdict.toException() : revive(fault));
    }
    if (!context.isStopped()) {
      super.failed(group, verdict, fault, flightTable);
    }
  }

  /** Unlike {@code cancelStage}, this gives the job's exception a cause. */
  void failJob(GroupId group, String reason, Throwable cause) {
    Option<TaskSetManager> tasks =
        ((TaskSchedulerImpl) context.taskScheduler())
            .taskSetManagerForAttempt(group.stage(), group.attempt());
    if (tasks.isDefined()) {
      context.dagScheduler().taskSetFailed(tasks.get().taskSet(), reason, Option.apply(cause));
    }
  }

  private Throwable revive(Fault fault) {
    try {
      return (Throwable) SparkCodec.java(applicationClasses).decode(fault.thrown());
    } catch (Exception | LinkageError e) {
      // It could not be serialized, or its class exists only on the executors.
      return new CollectiveException(fault.trace());
    }
  }

  @Override
  public void silent(String executor) {
    super.silent(executor);
    if (!context.isLocal()) {
      chores.execute(() -> context.killAndReplaceExecutor(executor));
    }
  }
}
