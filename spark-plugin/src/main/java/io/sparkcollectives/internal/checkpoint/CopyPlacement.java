package io.sparkcollectives.internal.checkpoint;

import io.sparkcollectives.internal.protocol.RankLocation;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.spark.storage.BlockManagerId;

/** Chooses who keeps the copy of a rank's checkpoint. */
final class CopyPlacement {
  private CopyPlacement() {}

  /**
   * Returns the holders, the best first: those on another host, and among equals the group's own
   * executors, whose loss is noticed. Ranks of one host take different ones.
   *
   * @param peers the executors other than the rank's
   * @param group where each rank runs
   */
  static List<BlockManagerId> rank(List<BlockManagerId> peers, List<RankLocation> group, int rank) {
    RankLocation own = group.get(rank);
    List<RankLocation> sorted =
        group.stream()
            .distinct()
            .sorted(Comparator.comparing(RankLocation::host).thenComparing(RankLocation::executor))
            .toList();
    // The place that is as far on as this host has executors is on the next host.
    int start =
        sorted.indexOf(own)
            + (int) sorted.stream().filter(at -> at.host().equals(own.host())).count();
    Map<String, Integer> distances = new HashMap<>();
    for (int i = 0; i < sorted.size(); i++) {
      distances.put(sorted.get((start + i) % sorted.size()).executor(), i);
    }
    return peers.stream()
        .sorted(
            Comparator.<BlockManagerId, Boolean>comparing(peer -> peer.host().equals(own.host()))
                .thenComparing(peer -> distances.getOrDefault(peer.executorId(), sorted.size()))
                .thenComparing(peer -> Objects.hash(peer.executorId(), rank)))
        .toList();
  }
}
