package io.sparkcollectives.internal.sql;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.RankLostException;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.internal.sql.rdd.ScalaSeqs;
import io.sparkcollectives.testing.StopsSharedCluster;
import io.sparkcollectives.testing.TestCluster;
import java.io.Serializable;
import java.util.Map;
import java.util.stream.LongStream;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.storage.BlockId;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A lone rank reads a cache where it lies. */
@Tag("contract")
@Tag("slow")
@StopsSharedCluster
class WholeCacheTest {
  private record Read(int attempt, boolean inPlace, long[] ids) implements Serializable {}

  private static Read read(Communicator comm, Shard shard) {
    long cached = TaskContext.get().taskMetrics().inputMetrics().bytesRead();
    return new Read(comm.attempt(), cached > 0, shard.column("id").toLongArray());
  }

  @Test
  void itGetsTheRowsInOrderEvenIfTheCacheAndItsShuffleAreLost() {
    SparkSession spark = TestCluster.local(2, Map.of());
    try {
      Dataset<Row> rows =
          spark
              .range(0, 5000, 1, 3)
              .toDF()
              .repartitionByRange(4, functions.col("id"))
              .sortWithinPartitions("id")
              .cache();
      assertThat(rows.count()).isEqualTo(5000);
      RankedDataset lone = Collectives.on(rows).ranks(1);
      long[] all = LongStream.range(0, 5000).toArray();

      assertThat(lone.run(WholeCacheTest::read).get(0))
          .usingRecursiveComparison()
          .isEqualTo(new Read(0, true, all));

      Read again =
          lone.run(
                  (comm, shard) -> {
                    if (comm.attempt() == 0) {
                      loseAllBlocks();
                      throw new RankLostException("an injected loss", null);
                    }
                    return read(comm, shard);
                  })
              .get(0);
      assertThat(again.attempt).isPositive();
      assertThat(again.ids).isEqualTo(all);
    } finally {
      spark.stop();
    }
  }

  private static void loseAllBlocks() {
    var blocks = SparkEnv.get().blockManager();
    for (BlockId block : ScalaSeqs.toJava(blocks.getMatchingBlockIds(BlockId::isRDD))) {
      blocks.removeBlock(block, true);
    }
    for (BlockId block : ScalaSeqs.toJava(blocks.diskBlockManager().getAllBlocks())) {
      if (block.name().startsWith("shuffle")) {
        assertThat(blocks.diskBlockManager().getFile(block).delete()).isTrue();
      }
    }
  }
}
