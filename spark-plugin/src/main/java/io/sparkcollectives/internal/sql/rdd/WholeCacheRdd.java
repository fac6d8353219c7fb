package io.sparkcollectives.internal.sql.rdd;

import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.columnar.RowIterators;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.spark.Dependency;
import org.apache.spark.NarrowDependency;
import org.apache.spark.OneToOneDependency;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.DeterministicLevel;
import org.apache.spark.rdd.RDD;
import org.apache.spark.scheduler.ExecutorCacheTaskLocation;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.RDDBlockId;

/**
 * All partitions of a cache as one, for a lone rank on the executor that holds them. It gets the
 * rows that a shuffle would bring, in the same order, and none is copied.
 *
 * <p>Spark refuses a {@code coalesce} in a barrier stage. So the cache is no dependency of this,
 * but the shuffles below it are, from which the rank computes a partition that has been lost. If
 * their own output has been lost, Spark makes it again first, even though the cache is whole.
 */
public final class WholeCacheRdd extends RDD<InputBatch> {
  private static final long serialVersionUID = 1L;

  private record AllPartitions(int index, List<Partition> parts) implements Partition {}

  private final RDD<InputBatch> batches;
  private final String location;

  private WholeCacheRdd(RDD<InputBatch> batches, BlockManagerId holder) {
    super(batches.context(), ScalaSeqs.of(shufflesBelow(batches)), batches.elementClassTag());
    this.batches = batches;
    this.location = new ExecutorCacheTaskLocation(holder.host(), holder.executorId()).toString();
  }

  /** Returns it if one executor holds all of the cache that {@code batches} reads. */
  public static Optional<RDD<InputBatch>> of(RDD<InputBatch> batches) {
    if (batches.isBarrier()
        || batches.outputDeterministicLevel().equals(DeterministicLevel.INDETERMINATE())) {
      return Optional.empty();
    }
    RDD<?> cache = batches;
    while (!cache.getStorageLevel().isValid()) {
      if (cache.dependencies().size() != 1
          || !(cache.dependencies().head() instanceof OneToOneDependency)) {
        return Optional.empty();
      }
      cache = cache.dependencies().head().rdd();
    }
    return holderOf(cache).map(holder -> new WholeCacheRdd(batches, holder));
  }

  private static Optional<BlockManagerId> holderOf(RDD<?> cache) {
    BlockId[] blocks =
        IntStream.range(0, cache.getNumPartitions())
            .mapToObj(i -> new RDDBlockId(cache.id(), i))
            .toArray(BlockId[]::new);
    List<List<BlockManagerId>> holders = new ArrayList<>();
    for (var each :
        ScalaSeqs.toJava(cache.context().env().blockManager().master().getLocations(blocks))) {
      holders.add(ScalaSeqs.toJava(each));
    }
    return holders.stream()
        .limit(1)
        .flatMap(List::stream)
        .filter(holder -> holders.stream().allMatch(each -> each.contains(holder)))
        .findFirst();
  }

  private static List<Dependency<?>> shufflesBelow(RDD<?> top) {
    return RowRdds.stageOf(top).stream()
        .<Dependency<?>>flatMap(rdd -> ScalaSeqs.toJava(rdd.dependencies()).stream())
        .filter(parent -> !(parent instanceof NarrowDependency))
        .toList();
  }

  @Override
  public Partition[] getPartitions() {
    return new Partition[] {new AllPartitions(0, List.of(batches.partitions()))};
  }

  @Override
  public scala.collection.immutable.List<String> getPreferredLocations(Partition partition) {
    return ScalaSeqs.of(List.of(location));
  }

  @Override
  public scala.collection.Iterator<InputBatch> compute(Partition partition, TaskContext task) {
    return ScalaSeqs.toScala(
        RowIterators.<Partition, InputBatch>flatMap(
            ((AllPartitions) partition).parts().iterator(),
            part -> ScalaSeqs.toJava(batches.iterator(part, task))));
  }
}
