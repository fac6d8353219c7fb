package io.sparkcollectives.internal.sql.rdd;

import io.sparkcollectives.internal.columnar.RowIterators;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.spark.FutureAction;
import org.apache.spark.Partition;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkException;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.scheduler.BarrierJobSlotsNumberCheckFailed;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.CollectionAccumulator;
import org.apache.spark.util.ThreadUtils;
import scala.concurrent.duration.Duration;

/**
 * A result of one row. When the driver collects it, the row comes back with its rank's task, which
 * spares a stage. It is shuffled all the same, for any other reader of this run.
 */
public final class OneRowRdd extends RDD<InternalRow> {
  private static final long serialVersionUID = 1L;

  /** Tasks find it set only in a job whose driver waits for the row. */
  private static final String WANTED = "spark.collectives.internal.wantedRow";

  private static final int MAX_BYTES = 16 << 20;

  private final transient ShuffleDependency<?, ?, ?> shuffle;
  private final transient CollectionAccumulator<byte[]> returned;
  private final StructType schema;

  private OneRowRdd(
      RDD<byte[]> shuffled, CollectionAccumulator<byte[]> returned, StructType schema) {
    super(RowRdds.decode(shuffled, schema), RowRdds.TAG);
    this.shuffle = Shuffles.dependencyOf(shuffled);
    this.returned = returned;
    this.schema = schema;
  }

  /** Hands over a barrier stage's one page. */
  public static OneRowRdd of(RDD<byte[]> pages, StructType schema) {
    CollectionAccumulator<byte[]> returned = pages.context().collectionAccumulator();
    RDD<byte[]> copying = RowRdds.mapPartitions(pages, part -> copyingTo(returned, part));
    return new OneRowRdd(Shuffles.handOver(copying, 1), returned, schema);
  }

  private static Iterator<byte[]> copyingTo(
      CollectionAccumulator<byte[]> returned, Iterator<byte[]> pages) {
    boolean wanted =
        Long.toString(returned.id()).equals(TaskContext.get().getLocalProperty(WANTED));
    return RowIterators.map(
        pages,
        page -> {
          if (wanted && page.length <= MAX_BYTES) {
            returned.add(page);
          }
          return page;
        });
  }

  /** Runs the stage, and returns its row unless that must be read from the shuffle. */
  public Optional<InternalRow> collectDirectly() {
    context().setLocalProperty(WANTED, Long.toString(returned.id()));
    try {
      FutureAction<?> job = context().submitMapStage(shuffle);
      // awaitResult would wrap the job's error in one that says nothing.
      ThreadUtils.awaitReady(job, Duration.Inf());
      job.value().get().get();
    } catch (BarrierJobSlotsNumberCheckFailed e) {
      // Only an ordinary job waits for an executor that has just been lost to be replaced.
      return Optional.empty();
    } catch (SparkException e) {
      // As from any other action, whose Scala code does not declare it.
      return ExceptionUtils.rethrow(e);
    } finally {
      context().setLocalProperty(WANTED, null);
    }
    // Only a task that has passed the commit vote adds a page. Several mean that it ran again.
    List<byte[]> pages = returned.value();
    returned.reset();
    return pages.size() == 1
        ? Optional.of(RowRdds.rowsOf(pages.iterator(), schema).next())
        : Optional.empty();
  }

  private RDD<InternalRow> rows() {
    return firstParent(RowRdds.TAG);
  }

  @Override
  public Partition[] getPartitions() {
    return rows().partitions();
  }

  @Override
  public scala.collection.Iterator<InternalRow> compute(Partition partition, TaskContext task) {
    return rows().iterator(partition, task);
  }
}
