package io.sparkcollectives.internal.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.internal.protocol.RankLocation;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.storage.BlockManagerId;
import org.junit.jupiter.api.Test;
import scala.Option;

class CopyPlacementTest {
  @Test
  void aCopyGoesToAnotherHostAndNoExecutorTakesTwo() {
    List<RankLocation> group =
        IntStream.range(0, 6).mapToObj(i -> new RankLocation("" + i, "host" + i % 3)).toList();
    assertThat(firstHolders(group)).doesNotHaveDuplicates().doesNotContain("spare");
    for (int rank = 0; rank < 6; rank++) {
      assertThat(Integer.parseInt(firstHolders(group).get(rank)) % 3).isNotEqualTo(rank % 3);
    }
    assertThat(firstHolders(List.of(group.get(0), group.get(3)))).containsOnly("spare");
  }

  private static List<String> firstHolders(List<RankLocation> group) {
    return IntStream.range(0, group.size())
        .mapToObj(
            rank -> {
              List<BlockManagerId> peers =
                  Stream.concat(Stream.of(new RankLocation("spare", "host9")), group.stream())
                      .filter(at -> !at.equals(group.get(rank)))
                      .map(at -> BlockManagerId.apply(at.executor(), at.host(), 1, Option.empty()))
                      .toList();
              return CopyPlacement.rank(peers, group, rank).get(0).executorId();
            })
        .toList();
  }
}
