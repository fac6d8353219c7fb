package io.sparkcollectives.plugin;

import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.spark.scheduler.ExecutorCacheTaskLocation;
import org.apache.spark.scheduler.TaskInfo;

/**
 * Where the ranks of the latest group ran. Spark would shuffle them, but a kept communicator serves
 * only a group that sits as its own did.
 */
final class Seating {
  private final Map<Integer, String> byRank = new TreeMap<>();

  synchronized void forget() {
    byRank.clear();
  }

  synchronized void add(TaskInfo task) {
    byRank.put(
        task.partitionId(),
        new ExecutorCacheTaskLocation(task.host(), task.executorId()).toString());
  }

  /**
   * Returns each rank's executor, or nothing. Only a group that needs every slot anyway loses no
   * time by waiting for particular ones.
   */
  synchronized List<String> toRepeat(int ranks, int slots) {
    return ranks == slots && ranks == byRank.size() ? List.copyOf(byRank.values()) : List.of();
  }
}
