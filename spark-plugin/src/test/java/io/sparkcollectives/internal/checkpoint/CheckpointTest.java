package io.sparkcollectives.internal.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.api.CollectiveMismatchException;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.RankLostException;
import io.sparkcollectives.testing.Background;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.TestCluster;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import org.apache.spark.SparkEnv;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.RDDBlockId;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** What a retried function gets back, with no directory. */
@Tag("contract")
@Tag("scheduling")
@Timeout(300)
class CheckpointTest {
  private static void loseRank(Communicator comm, int rank) {
    if (comm.rank() == rank) {
      throw new RankLostException("an injected loss", null);
    }
    comm.barrier();
  }

  private static long[] stateOf(int rank, int round) {
    // Rank 0's takes three pieces.
    return new Random(10L * rank + round).longs(rank == 0 ? 2_200_000 : 5).toArray();
  }

  @Test
  void eachRankGetsItsOwnValueOfTheLastCheckpoint() {
    RankJobs.Code<Integer> job =
        comm -> {
          if (comm.attempt() == 0) {
            assertThat(comm.restore()).isEmpty();
            for (int round = 0; round < 2; round++) {
              comm.checkpoint(comm.rank() == 2 ? null : stateOf(comm.rank(), round));
            }
          }
          Optional<long[]> saved = comm.restore();
          assertThat(saved.isPresent()).isEqualTo(comm.rank() != 2);
          saved.ifPresent(own -> assertThat(Arrays.equals(own, stateOf(comm.rank(), 1))).isTrue());
          loseRank(comm, comm.attempt() == 0 ? 1 : -1);
          return comm.attempt();
        };
    assertThat(RankJobs.run(3, job)).containsExactly(1, 1, 1);
    assertThat(RankJobs.<Boolean>run(3, comm -> comm.restore().isPresent())).containsOnly(false);
  }

  /** Returns, for each piece of a checkpoint, how many executors hold it. */
  private static List<Integer> copies(int firstId) {
    var master = SparkEnv.get().blockManager().master();
    Map<BlockId, Integer> copies = new HashMap<>();
    for (var status : master.getStorageStatus()) {
      status.rddBlocks().keys().foreach(block -> copies.merge(block, 1, Integer::sum));
    }
    copies.keySet().removeIf(block -> ((RDDBlockId) block).rddId() < firstId);
    return List.copyOf(copies.values());
  }

  @Test
  void onlyTheLastIsKeptTwiceAndNoneAfterTheJob(@TempDir Path directory) throws Exception {
    MarkerFiles markers = new MarkerFiles(directory);
    int firstId = TestCluster.shared().sparkContext().newRddId();
    RankJobs.Code<String> code =
        comm -> {
          for (int round = 0; round < 3; round++) {
            comm.checkpoint(round);
          }
          markers.set("saved", "");
          return markers.await("counted");
        };
    var job = Background.supply(() -> RankJobs.run(3, code));
    markers.await("saved");
    MarkerFiles.awaitTrue("older ones to go", () -> copies(firstId).equals(List.of(2, 2, 2)));
    markers.set("counted", "");
    job.get();
    MarkerFiles.awaitTrue("the last one to go", () -> copies(firstId).isEmpty());
  }

  /** Loses its rank while it is being serialized. */
  private static final class Unfinished implements Serializable {
    private static final long serialVersionUID = 1L;

    private void writeObject(ObjectOutputStream out) throws IOException {
      out.write(new byte[9 << 20]);
      throw new RankLostException("an injected loss", null);
    }
  }

  @Test
  void aFaultDuringACheckpointLeavesTheOneBefore() {
    RankJobs.Code<String> job =
        comm -> {
          if (comm.attempt() == 0) {
            comm.checkpoint("first");
            comm.checkpoint(comm.rank() == 1 ? new Unfinished() : "second");
          }
          return comm.<String>restore().orElseThrow();
        };
    assertThat(RankJobs.run(3, job)).containsExactly("first", "first", "first");
  }

  private static int loseARankAfterEachRound(Communicator comm, boolean restores) {
    int round =
        comm.broadcastObject(
            restores && comm.rank() == 1 ? comm.<Integer>restore().orElse(0) : 0, 1);
    if (round < 6) {
      comm.checkpoint(restores ? round + 1 : -comm.attempt());
      comm.barrier();
      loseRank(comm, round % 2);
    }
    return comm.attempt();
  }

  @Test
  void onlyAJobThatGetsFurtherOutlastsSparksLimitOfFour() {
    assertThat(RankJobs.<Integer>run(2, comm -> loseARankAfterEachRound(comm, true)))
        .containsExactly(6, 6);
    assertThatThrownBy(() -> RankJobs.run(2, comm -> loseARankAfterEachRound(comm, false)))
        .hasMessageContainingAll("times: 4", "an injected loss");
  }

  @Test
  void aRankThatSkipsItIsAMismatch() {
    RankJobs.Code<Integer> job =
        comm -> {
          if (comm.rank() == 0) {
            comm.checkpoint(1);
          } else {
            comm.barrier();
          }
          return 0;
        };
    assertThatThrownBy(() -> RankJobs.run(2, job))
        .hasCauseInstanceOf(CollectiveMismatchException.class)
        .hasMessageContaining("rank 0 called checkpoint");
  }

  @Test
  void misuseIsNamed() {
    RankJobs.Code<Integer> job =
        comm -> {
          Communicator half = comm.split(0, 0);
          assertThatThrownBy(() -> half.checkpoint(1)).hasMessageContaining("root communicator");
          assertThatThrownBy(half::restore).hasMessageContaining("root communicator");
          comm.group(
              () ->
                  assertThatThrownBy(() -> comm.checkpoint(1))
                      .hasMessageContaining("inside group"));
          comm.withRecovery(
              () -> assertThatThrownBy(() -> comm.checkpoint(1)).hasMessageContaining("within a"));
          comm.checkpoint(new Object());
          return 0;
        };
    assertThatThrownBy(() -> RankJobs.run(2, job))
        .hasMessageContainingAll("cannot be stored", "NotSerializableException");
  }
}
