package io.sparkcollectives.internal.scheduling;

import io.sparkcollectives.internal.checkpoint.CheckpointLocation;
import io.sparkcollectives.internal.conf.Settings;
import io.sparkcollectives.internal.executor.RankTask;
import io.sparkcollectives.internal.executor.RankTaskBody;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.spark.Dependency;
import org.apache.spark.NarrowDependency;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.DeterministicLevel;
import org.apache.spark.rdd.RDD;
import org.apache.spark.scheduler.ExecutorCacheTaskLocation;
import org.apache.spark.scheduler.StageInfo;
import org.apache.spark.storage.RDDInfo;
import org.jspecify.annotations.Nullable;
import scala.Option;
import scala.collection.JavaConverters;
import scala.reflect.ClassTag;

/**
 * The RDD of a group, in which a rank is a partition. Unlike {@code RDD.barrier}, its tasks join
 * the group before they open their input, so that a slow or failing read is seen for what it is.
 */
@SuppressWarnings("deprecation") // JavaConverters is what Scala 2.12 and 2.13 share.
public final class GroupRdd<I, T> extends RDD<T> {
  private static final long serialVersionUID = 1L;

  /** By this the driver knows a group's stage in Spark's events. */
  public static final String NAME_PREFIX = "collectives: ";

  private final int ranks;
  private final int slotsPerExecutor;
  private final transient AvailableSlots slots;
  private final transient RankLocality locality;
  private final Settings settings;
  private final @Nullable CheckpointLocation checkpointDir;
  private final RankTaskBody<I, T> body;
  private transient @Nullable List<List<String>> preferences;

  public GroupRdd(
      List<RDD<I>> inputs,
      int ranks,
      AvailableSlots slots,
      RankLocality locality,
      Settings settings,
      @Nullable CheckpointLocation checkpointDir,
      RankTaskBody<I, T> body,
      ClassTag<T> tag) {
    super(
        inputs.get(0).context(),
        JavaConverters.asScalaBuffer(
                inputs.stream().<Dependency<?>>map(InputDependency::new).toList())
            .toList(),
        tag);
    this.ranks = ranks;
    this.slotsPerExecutor = slots.perExecutor();
    this.slots = slots;
    this.locality = locality;
    this.settings = settings;
    this.checkpointDir = checkpointDir;
    this.body = body;
  }

  /** Returns the name of a stage's operator, if the stage carries a group. */
  public static Optional<String> operatorOf(StageInfo stage) {
    Option<RDDInfo> rdd = stage.rddInfos().find(info -> info.name().startsWith(NAME_PREFIX));
    return rdd.isDefined()
        ? Optional.of(rdd.get().name().substring(NAME_PREFIX.length()))
        : Optional.empty();
  }

  @SuppressWarnings("unchecked")
  private List<RDD<I>> inputs() {
    return JavaConverters.seqAsJavaList(dependencies()).stream()
        .map(dependency -> (RDD<I>) dependency.rdd())
        .toList();
  }

  @Override
  public boolean isBarrier() {
    return !settings.gang();
  }

  /** Without this, Spark may run some of the tasks again, which would wait for the others. */
  @Override
  public scala.Enumeration.Value getOutputDeterministicLevel() {
    return DeterministicLevel.INDETERMINATE();
  }

  @Override
  public Partition[] getPartitions() {
    List<RDD<I>> inputs = inputs();
    return IntStream.range(0, ranks)
        .mapToObj(
            rank ->
                new RankPartition(rank, inputs.stream().map(in -> in.partitions()[rank]).toList()))
        .toArray(Partition[]::new);
  }

  @Override
  public synchronized scala.collection.immutable.List<String> getPreferredLocations(
      Partition partition) {
    // The scheduler asks in order, once an attempt, and caches may have moved since the last.
    if (preferences == null || partition.index() == 0) {
      preferences = planPreferences();
    }
    return JavaConverters.asScalaBuffer(preferences.get(partition.index())).toList();
  }

  private List<List<String>> planPreferences() {
    List<List<String>> caches = IntStream.range(0, ranks).mapToObj(this::cachesOf).toList();
    return locality.plan(caches, slots.now(), slotsPerExecutor);
  }

  private List<String> cachesOf(int rank) {
    return JavaConverters.seqAsJavaList(context().getPreferredLocs(inputs().get(0), rank)).stream()
        .filter(location -> location instanceof ExecutorCacheTaskLocation)
        .map(Object::toString)
        .toList();
  }

  @Override
  public scala.collection.Iterator<T> compute(Partition partition, TaskContext context) {
    List<Supplier<Iterator<I>>> opened = new ArrayList<>();
    for (RDD<I> input : inputs()) {
      Partition own = ((RankPartition) partition).inputs().get(opened.size());
      opened.add(() -> JavaConverters.asJavaIterator(input.iterator(own, context)));
    }
    return JavaConverters.asScalaIterator(
        new RankTask(context, ranks, settings, checkpointDir).run(body, opened));
  }

  private record RankPartition(int index, List<Partition> inputs) implements Partition {}

  /** Hides the input's own preferences, which may all name one slot and so could never be met. */
  private static final class InputDependency<T> extends NarrowDependency<T> {
    private static final long serialVersionUID = 1L;

    InputDependency(RDD<T> rdd) {
      super(rdd);
    }

    @Override
    public scala.collection.immutable.List<Object> getParents(int partition) {
      return JavaConverters.asScalaBuffer(List.of()).toList();
    }
  }
}
