package io.sparkcollectives.internal.scheduling;

import io.sparkcollectives.api.CollectiveException;
import io.sparkcollectives.internal.common.Formatting;
import io.sparkcollectives.internal.coordinator.CoordinatorListener;
import io.sparkcollectives.internal.coordinator.LinkProbeResult;
import io.sparkcollectives.internal.protocol.FailureCause;
import io.sparkcollectives.internal.protocol.GroupId;
import io.sparkcollectives.internal.protocol.RankFault;
import io.sparkcollectives.internal.rpc.SparkObjectCodec;
import java.time.Duration;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.Stage;
import org.apache.spark.scheduler.TaskSchedulerImpl;
import org.apache.spark.scheduler.TaskSetManager;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;

/**
 * Carries out in Spark what the coordinator decides. That is done on other threads, since Spark's
 * scheduler, the cluster manager and even the log may block.
 */
public final class SchedulerActions extends CoordinatorListener {
  private static final Logger LOG = LoggerFactory.getLogger(SchedulerActions.class);
  private static final String MAX_ATTEMPTS = "spark.stage.maxConsecutiveAttempts";

  private final SparkContext context;
  private final ExecutorTracker executors;
  private final ScheduledExecutorService actions;
  private final Executor kills;
  private final int maxAttempts;
  private final Duration threeSparkHeartbeats;
  private final ClassLoader applicationClasses = Thread.currentThread().getContextClassLoader();
  private final FailedAttempts attempts = new FailedAttempts();
  private final Set<GroupId> unannounced = ConcurrentHashMap.newKeySet();

  private volatile @Nullable LinkProbeResult latestProbe;

  public SchedulerActions(
      SparkContext context,
      ExecutorTracker executors,
      ScheduledExecutorService actions,
      Executor kills) {
    this.context = context;
    this.executors = executors;
    this.actions = actions;
    this.kills = kills;
    this.maxAttempts = context.conf().getInt(MAX_ATTEMPTS, 4);
    this.threeSparkHeartbeats =
        Duration.ofMillis(
            3 * context.conf().getTimeAsMs("spark.executor.heartbeatInterval", "10s"));
  }

  @Override
  public void late(GroupId group, String warning) {
    actions.execute(() -> super.late(group, warning));
  }

  @Override
  public void recovering(GroupId group, FailureCause cause, String flightTable) {
    actions.execute(() -> super.recovering(group, cause, flightTable));
  }

  @Override
  public void failed(
      GroupId group, FailureCause cause, @Nullable RankFault fault, String flightTable) {
    FailedAttempts.Failures failures = attempts.add(group, cause, System.nanoTime());
    unannounced.add(group);
    actions.execute(
        () -> {
          long pause = 0;
          try {
            if (!context.isStopped()) {
              super.failed(group, cause, fault, flightTable);
            }
            pause = failJobOrPause(group, cause, fault, failures);
          } finally {
            var unused =
                actions.schedule(() -> unannounced.remove(group), pause, TimeUnit.NANOSECONDS);
          }
        });
  }

  @Override
  public void linksProbed(LinkProbeResult result) {
    latestProbe = result;
  }

  /** Returns what the latest probe of any group's links has found. */
  public Optional<LinkProbeResult> latestProbe() {
    return Optional.ofNullable(latestProbe);
  }

  /** Spark retries a stage as soon as one of its tasks ends, which waits for this. */
  @Override
  public boolean mayAnnounceFailure(GroupId group) {
    return !unannounced.contains(group);
  }

  /** Returns how long the retry is put off, if there is to be one. */
  private long failJobOrPause(
      GroupId group,
      FailureCause cause,
      @Nullable RankFault fault,
      FailedAttempts.Failures failures) {
    // Spark has its own account of lost executors and failed fetches, and does not count them all.
    boolean sparkKnowsWhy = fault == null && cause.kind() == FailureCause.Category.PEER_FAILED;
    if (cause.fatal() || (failures.count() >= maxAttempts && !sparkKnowsWhy)) {
      String spent = "The stage has failed %d times in a row, which is %s.";
      FailureCause reason =
          cause.fatal() || maxAttempts == 1
              ? cause
              : cause.adding(spent.formatted(failures.count(), MAX_ATTEMPTS));
      failJob(group, reason.message(), fault == null ? cause.toException() : revive(fault));
      return 0;
    }
    if (failures.pauseNanos() > 0) {
      LOG.warn(
          "The retry of {} waits for {}, to give the network time.",
          group,
          Formatting.duration(failures.pauseNanos()));
    }
    return failures.pauseNanos();
  }

  /** Returns why the first of a stage's attempts failed, unless one has passed since. */
  Optional<FailureCause> firstCause(int stage) {
    return attempts.firstCause(stage);
  }

  void stagePassed(int stage) {
    attempts.forget(stage);
  }

  /** Has the failures before a new checkpoint not count towards Spark's limit, or ours. */
  public void stageProgressed(int stage) {
    attempts.forget(stage);
    // Spark has no lock for these. Should it be changing them, the next checkpoint tries again.
    try {
      Option<Stage> running = context.dagScheduler().stageIdToStage().get(stage);
      if (running.isDefined()) {
        running.get().clearFailures();
      }
    } catch (RuntimeException e) {
      LOG.debug("The failures of stage {} still count.", stage, e);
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

  private Throwable revive(RankFault fault) {
    try {
      return (Throwable) SparkObjectCodec.java(applicationClasses).decode(fault.thrown());
    } catch (Exception | LinkageError e) {
      // It could not be serialized, or its class exists only on the executors.
      return new CollectiveException(fault.trace());
    }
  }

  @Override
  public void silent(String executor) {
    kills.execute(
        () -> {
          super.silent(executor);
          if (!context.isLocal()) {
            context.killAndReplaceExecutor(executor);
          }
        });
  }

  /** One that Spark still hears is only fetching files, as its replacement would have to. */
  @Override
  public void didNotStart(String executor) {
    if (executors.isSilent(executor, threeSparkHeartbeats)) {
      silent(executor);
    }
  }
}
