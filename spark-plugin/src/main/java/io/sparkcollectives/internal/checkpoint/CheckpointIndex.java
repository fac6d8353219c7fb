package io.sparkcollectives.internal.checkpoint;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.common.DaemonThreads;
import io.sparkcollectives.internal.protocol.GroupId;
import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.function.IntConsumer;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerJobEnd;
import org.apache.spark.scheduler.SparkListenerJobStart;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.StageInfo;

/**
 * The driver's record of all stages' checkpoints. It frees a stage's when no job needs it any more.
 * Each stage has a thread, since its file system may block.
 */
public final class CheckpointIndex extends SparkListener implements AutoCloseable {
  public static final String ENDPOINT = "CollectivesCheckpoints";
  private static final int MAX_REMEMBERED = 10_000;
  private static final long CLOSE_SECONDS = 10;

  /** What a rank asks of its stage's checkpoints. */
  interface Request<R> extends Serializable {
    R on(StageCheckpoints stage) throws IOException, InterruptedException;
  }

  private record OpenStage(StageCheckpoints checkpoints, ExecutorService thread) {}

  private final SparkContext context;
  private final IntConsumer onProgress;
  private final Map<Integer, OpenStage> stages = new HashMap<>();
  private final List<ExecutorService> releasing = new ArrayList<>();
  private final Map<Integer, Integer> endedAttempts = new LinkedHashMap<>();
  private final Map<Integer, scala.collection.Seq<Object>> stagesOfJobs = new HashMap<>();

  /**
   * @param onProgress is told the ID of a stage that has come further than ever before
   */
  public CheckpointIndex(SparkContext context, IntConsumer onProgress) {
    this.context = context;
    this.onProgress = onProgress;
  }

  synchronized <R> CompletableFuture<R> serve(GroupId group, Request<R> request) {
    if (group.attempt() <= endedAttempts.getOrDefault(group.stage(), -1)) {
      return CompletableFuture.failedFuture(group.endedError());
    }
    OpenStage stage = stages.computeIfAbsent(group.stage(), id -> open(group));
    CompletableFuture<R> result = new CompletableFuture<>();
    stage.thread.execute(
        () -> {
          try {
            stage.checkpoints.enter(group);
            result.complete(request.on(stage.checkpoints));
          } catch (Throwable e) {
            result.completeExceptionally(e);
          }
        });
    return result;
  }

  private OpenStage open(GroupId group) {
    return new OpenStage(
        new StageCheckpoints(context, group, () -> onProgress.accept(group.stage())),
        Executors.newSingleThreadExecutor(body -> DaemonThreads.unstarted("checkpoints", body)));
  }

  @Override
  public synchronized void onJobStart(SparkListenerJobStart event) {
    stagesOfJobs.put(event.jobId(), event.stageIds());
  }

  @Override
  public synchronized void onStageCompleted(SparkListenerStageCompleted event) {
    StageInfo stage = event.stageInfo();
    endedAttempts.merge(stage.stageId(), stage.attemptNumber(), Math::max);
    if (endedAttempts.size() > MAX_REMEMBERED) {
      endedAttempts.remove(endedAttempts.keySet().iterator().next());
    }
  }

  /** Not before: if the stage's output is lost meanwhile, it goes on from its last checkpoint. */
  @Override
  public synchronized void onJobEnd(SparkListenerJobEnd event) {
    scala.collection.Seq<Object> ofJob = stagesOfJobs.remove(event.jobId());
    for (Integer id : List.copyOf(stages.keySet())) {
      // A rank may have called before the start of its own job was heard of.
      if (ofJob != null
          && ofJob.contains(id)
          && stagesOfJobs.values().stream().noneMatch(needed -> needed.contains(id))) {
        release(requireNonNull(stages.remove(id)));
      }
    }
  }

  private void release(OpenStage stage) {
    releasing.removeIf(ExecutorService::isTerminated);
    stage.thread.execute(stage.checkpoints::close);
    stage.thread.shutdown();
    releasing.add(stage.thread);
  }

  /** Gives up the leases, so that the next application need not wait for them to expire. */
  @Override
  public synchronized void close() {
    stages.values().forEach(this::release);
    stages.clear();
    try {
      for (ExecutorService thread : releasing) {
        boolean unused = thread.awaitTermination(CLOSE_SECONDS, TimeUnit.SECONDS);
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
