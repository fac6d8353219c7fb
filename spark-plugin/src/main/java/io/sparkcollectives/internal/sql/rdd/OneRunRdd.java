package io.sparkcollectives.internal.sql.rdd;

import io.sparkcollectives.api.CollectiveException;
import io.sparkcollectives.internal.sql.rdd.RunHistory.RunReader;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.spark.Dependency;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.scheduler.ShuffleMapStage;
import org.apache.spark.scheduler.Stage;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.SQLExecution;

/**
 * A function's result, which refuses to add rows of one run to an answer that has rows of another.
 * Spark sees to that only within a job, and not for a cache.
 */
public final class OneRunRdd extends RDD<InternalRow> {
  private static final long serialVersionUID = 1L;

  private final RunHistory history;
  private volatile boolean shared;

  // These are set whenever the scheduler sends this RDD to a stage's tasks.
  private long run;
  private List<RunReader> staleReaders = List.of();
  private Map<Integer, Integer> shuffleOfStage = Map.of();
  private Set<Integer> partlyDoneStages = Set.of();
  private boolean cached;

  public OneRunRdd(RDD<InternalRow> rows, RunHistory history) {
    super(rows, RowRdds.TAG);
    this.history = history;
  }

  /** Notes a second use. What one use has read then outlives the action, as a broadcast does. */
  void markShared() {
    shared = true;
  }

  private RDD<InternalRow> rows() {
    return firstParent(RowRdds.TAG);
  }

  @Override
  public Partition[] getPartitions() {
    return rows().partitions();
  }

  private void writeObject(ObjectOutputStream out) throws IOException {
    // An action also serializes its closure on the caller's thread, only to see that it can.
    if (Thread.currentThread().equals(context().dagScheduler().eventProcessLoop().eventThread())) {
      noteSchedulersState();
    }
    out.defaultWriteObject();
  }

  private void noteSchedulersState() {
    run = history.latestRun();
    staleReaders = history.readersOfOtherRuns(run);
    cached = !staleReaders.isEmpty() && feedsCache();
    shuffleOfStage = new HashMap<>();
    partlyDoneStages = new HashSet<>();
    for (Stage stage : ScalaSeqs.toJava(context().dagScheduler().runningStages())) {
      if (stage instanceof ShuffleMapStage map) {
        shuffleOfStage.put(map.id(), map.shuffleDep().shuffleId());
        if (map.numAvailableOutputs() > 0) {
          partlyDoneStages.add(map.id());
        }
      }
    }
  }

  private boolean feedsCache() {
    Deque<RDD<?>> pending =
        new ArrayDeque<>(ScalaSeqs.toJava(context().getPersistentRDDs().values()));
    Set<Integer> seen = new HashSet<>();
    while (!pending.isEmpty()) {
      RDD<?> rdd = pending.pop();
      if (seen.add(rdd.id())) {
        for (Dependency<?> parent : ScalaSeqs.toJava(rdd.dependencies())) {
          pending.push(parent.rdd());
        }
      }
    }
    return seen.contains(id());
  }

  @Override
  public scala.collection.Iterator<InternalRow> compute(Partition partition, TaskContext task) {
    String execution = task.getLocalProperty(SQLExecution.EXECUTION_ID_KEY());
    RunReader own =
        new RunReader(
            execution == null ? RunHistory.NO_EXECUTION : Long.parseLong(execution),
            task.stageId(),
            shuffleOfStage.getOrDefault(task.stageId(), -1 - task.stageId()));
    if (cached) {
      throw mixedRuns("A cache has", "Unpersist it, and cache it again; an RDD must be made anew.");
    }
    // Only within a job does Spark take back what was made of a stage's output. Under retries by
    // checksum, it keeps the part that was not lost.
    boolean whole = !partlyDoneStages.contains(task.stageId());
    if (staleReaders.stream()
        .filter(other -> !(whole && other.stage() == own.stage()))
        .anyMatch(
            other ->
                shared || other.execution() == own.execution() || other.output() == own.output())) {
      throw mixedRuns("This query has read", "Build the query again.");
    }
    history.reportRead(own, run);
    return rows().iterator(partition, task);
  }

  private static CollectiveException mixedRuns(String holder, String cure) {
    return new CollectiveException(
        ("%s rows of an earlier run of mapRanks, whose output was lost with an executor. The"
                + " function has run again and returned other rows, which must not be mixed with"
                + " those. %s To keep such a result, write it out or checkpoint() it.")
            .formatted(holder, cure));
  }
}
