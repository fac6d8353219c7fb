package io.sparkcollectives.internal.sql.rdd;

import io.sparkcollectives.internal.columnar.BatchCodec;
import io.sparkcollectives.internal.columnar.RowIterators;
import java.io.Serializable;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.catalyst.expressions.XXH64;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.CollectionAccumulator;
import scala.Option;

/**
 * What the runs of a stage have written, and who has read which. Tasks report through accumulators,
 * which Spark counts before it submits any later stage. Those hold only the JDK's classes, for the
 * driver's RPC threads may not see ours.
 */
public final class RunHistory implements Serializable {
  private static final long serialVersionUID = 1L;

  /**
   * Where rows have gone.
   *
   * @param execution Spark SQL's number for the action, or {@link #NO_EXECUTION}
   * @param output the stage's shuffle, which stays when a later job computes it anew; or else a
   *     negative number for the job's last stage
   */
  record RunReader(long execution, long stage, long output) implements Serializable {}

  static final long NO_EXECUTION = -1;

  /** Each is a rank, its stage, its attempt and the digest of its rows. */
  private final CollectionAccumulator<long[]> writes;

  /** Each is a reader, and the digest of the run. */
  private final CollectionAccumulator<long[]> reads;

  private final transient Map<Long, long[]> latestWrites = new HashMap<>();
  private final transient Map<RunReader, Long> runsRead = new HashMap<>();

  public RunHistory(SparkContext context) {
    writes = context.collectionAccumulator();
    // A task that fails or is killed may have cached its rows by then.
    reads = new CollectionAccumulator<>();
    reads.register(context, Option.empty(), /* countFailedValues= */ true);
  }

  /**
   * Passes a rank's batches on, and reports a digest of their rows, whatever their order or form.
   */
  public Iterator<byte[]> digesting(Iterator<byte[]> batches, StructType schema) {
    TaskContext task = TaskContext.get();
    long[] write = {task.partitionId(), task.stageId(), task.stageAttemptNumber(), 0};
    // It is sent when the task has ended.
    writes.add(write);
    BatchCodec codec = new BatchCodec(schema);
    return RowIterators.map(
        batches,
        batch -> {
          for (Iterator<UnsafeRow> rows = codec.rows(codec.decode(batch)); rows.hasNext(); ) {
            UnsafeRow row = rows.next();
            write[3] +=
                XXH64.hashUnsafeBytes(
                    row.getBaseObject(), row.getBaseOffset(), row.getSizeInBytes(), write[0]);
          }
          return batch;
        });
  }

  void reportRead(RunReader reader, long run) {
    reads.add(new long[] {reader.execution, reader.stage, reader.output, run});
  }

  /** Returns the digest of the latest run. It is for the scheduler's thread, as is the next. */
  long latestRun() {
    for (long[] write : drain(writes)) {
      latestWrites.merge(write[0], write, (a, b) -> Arrays.compare(a, b) > 0 ? a : b);
    }
    return latestWrites.values().stream().mapToLong(write -> write[3]).sum();
  }

  List<RunReader> readersOfOtherRuns(long run) {
    for (long[] read : drain(reads)) {
      runsRead.put(new RunReader(read[0], read[1], read[2]), read[3]);
    }
    return runsRead.entrySet().stream()
        .filter(entry -> entry.getValue() != run)
        .map(Map.Entry::getKey)
        .toList();
  }

  private static List<long[]> drain(CollectionAccumulator<long[]> reports) {
    List<long[]> all = reports.value();
    reports.reset();
    return all;
  }
}
