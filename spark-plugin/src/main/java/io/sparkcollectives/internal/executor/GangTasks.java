package io.sparkcollectives.internal.executor;

import io.sparkcollectives.api.PeerFailedException;
import io.sparkcollectives.internal.protocol.GroupId;
import io.sparkcollectives.internal.protocol.RankLocation;
import io.sparkcollectives.internal.rpc.DriverService;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskKilledException;
import org.apache.spark.shuffle.FetchFailedException;

/** Ordinary tasks that have waited for each other at the driver. */
record GangTasks(
    TaskContext task, DriverService<GangAdmission> driver, GangAdmission.Verdict verdict)
    implements StageTasks {
  private static final long POLL_MILLIS = 20;

  /**
   * Waits for the other tasks, for as long as the driver lets it. The driver warns of that wait.
   *
   * @throws TaskKilledException if it must give its slot back, which Spark counts as no failure
   */
  static GangTasks await(TaskContext task, DriverService<GangAdmission> driver) throws Throwable {
    GroupId group = groupOf(task);
    long id = task.taskAttemptId();
    Future<GangAdmission.Verdict> answer = driver.call(gangs -> gangs.join(group, id));
    while (true) {
      try {
        return new GangTasks(task, driver, answer.get(POLL_MILLIS, TimeUnit.MILLISECONDS))
            .checked();
      } catch (TimeoutException e) {
        task.killTaskIfInterrupted();
      }
    }
  }

  private GangTasks checked() throws Throwable {
    return switch (verdict.decision()) {
      case RUN -> this;
      case GIVE_SLOT_BACK -> throw new TaskKilledException("its group cannot use its slot now");
      case RETRY_STAGE ->
          throw failureFor(
              new PeerFailedException(
                  "Rank %d or its output was lost, so all ranks must run again."
                      .formatted(task.partitionId())));
    };
  }

  static GroupId groupOf(TaskContext task) {
    return new GroupId(task.stageId(), task.stageAttemptNumber());
  }

  @Override
  public List<RankLocation> places() {
    return verdict.places();
  }

  @Override
  public CompletableFuture<List<String>> allGather(String message) {
    GroupId group = groupOf(task);
    int rank = task.partitionId();
    return driver.call(gangs -> gangs.allGather(group, rank, message));
  }

  /**
   * A failed fetch is the one failure after which Spark ends an ordinary stage's attempt. This one
   * names the stage's own output, and no executor, so nothing else is computed again.
   */
  @Override
  public Throwable failureFor(Throwable error) {
    return task.fetchFailed().isDefined() || verdict.shuffle() < 0
        ? error
        : new FetchFailedException(
            null, verdict.shuffle(), -1L, -1, task.partitionId(), error.getMessage(), error);
  }
}
