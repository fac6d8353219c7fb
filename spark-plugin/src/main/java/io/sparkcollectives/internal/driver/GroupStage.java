package io.sparkcollectives.internal.driver;

import io.sparkcollectives.internal.checkpoint.CheckpointLocation;
import io.sparkcollectives.internal.conf.Settings;
import io.sparkcollectives.internal.executor.RankTaskBody;
import io.sparkcollectives.internal.scheduling.AvailableSlots;
import io.sparkcollectives.internal.scheduling.GroupRdd;
import java.time.Duration;
import java.util.List;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.resource.ResourceProfile;
import org.jspecify.annotations.Nullable;
import scala.reflect.ClassTag;

/** The driver's way to a stage whose tasks form a group. */
public final class GroupStage {
  private GroupStage() {}

  /**
   * Waits for enough executors, and returns the RDD whose tasks run {@code body} and then vote. A
   * shuffle must follow it directly, or Spark would not retry the stage.
   *
   * @param inputs each with one partition a rank, and a lineage that a barrier stage accepts
   * @param timeout replaces the setting of that name
   * @param lendsGpu whether the body gives the task's GPU to another process
   */
  public static <I, T> RDD<T> create(
      List<RDD<I>> inputs,
      int ranks,
      @Nullable Duration timeout,
      @Nullable String checkpointDir,
      String name,
      boolean lendsGpu,
      RankTaskBody<I, T> body,
      ClassTag<T> tag) {
    SparkContext context = inputs.get(0).context();
    DriverRuntime.DriverServices driver = DriverRuntime.of(context);
    AvailableSlots slots = driver.slots();
    slots.awaitEnoughFor(ranks);
    Settings given = lendsGpu ? driver.settings().onCpu() : driver.settings();
    Settings settings = timeout == null ? given : given.withTimeout(timeout);
    CheckpointLocation directory =
        checkpointDir == null ? null : CheckpointLocation.of(checkpointDir, context);
    RDD<T> rdd =
        new GroupRdd<>(inputs, ranks, slots, driver.locality(), settings, directory, body, tag);
    rdd.setName(GroupRdd.NAME_PREFIX + name);
    ResourceProfile profile = slots.profile();
    boolean byDefault = profile.id() == ResourceProfile.DEFAULT_RESOURCE_PROFILE_ID();
    return byDefault ? rdd : rdd.withResources(profile);
  }
}
