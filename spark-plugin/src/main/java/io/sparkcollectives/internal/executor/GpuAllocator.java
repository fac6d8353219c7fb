package io.sparkcollectives.internal.executor;

import io.sparkcollectives.internal.protocol.RankLocation;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.TaskContext;
import org.apache.spark.resource.ResourceInformation;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;

/** Says which of an executor's GPUs a rank takes. */
final class GpuAllocator {
  private final List<String> addresses;
  private final List<String> taken = new ArrayList<>();

  /**
   * @param addresses the GPUs to hand out where Spark gives several ranks the same, and else none
   */
  GpuAllocator(List<String> addresses) {
    this.addresses = addresses;
  }

  /** Returns Spark's name for the task's GPU, or null where Spark hands out none. */
  @Nullable String assign(TaskContext task, List<RankLocation> places) {
    List<String> executors = places.stream().map(RankLocation::executor).toList();
    int rank = task.partitionId();
    return assign(task, Collections.frequency(executors.subList(0, rank), executors.get(rank)));
  }

  @Nullable String assign(TaskContext task, int ranksBefore) {
    if (addresses.isEmpty()) {
      ResourceInformation gpus = task.resourcesJMap().get("gpu");
      return gpus == null || gpus.addresses().length == 0 ? null : gpus.addresses()[0];
    }
    String address = take(ranksBefore);
    TaskCompletionListener release = unused -> release(address);
    task.addTaskCompletionListener(release);
    return address;
  }

  /** Follows the order of the ranks if it can, so that the next job finds its kept communicator. */
  private synchronized String take(int ranksBefore) {
    String preferred = addresses.get(ranksBefore % addresses.size());
    String address =
        Stream.concat(Stream.of(preferred), addresses.stream())
            .filter(each -> !taken.contains(each))
            .findFirst()
            .orElse(preferred);
    taken.add(address);
    return address;
  }

  private synchronized void release(String address) {
    taken.remove(address);
  }
}
