package io.sparkcollectives.internal.rpc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.testing.TestCluster;
import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.spark.serializer.KryoSerializer;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class KryoRecordsTest {
  private record State(int rank, List<String> notes) implements Serializable {}

  private record Plain(int rank) {}

  @Test
  void recordsTravelAndAreStoredUnderKryo(@TempDir Path directory) throws IOException {
    try (SparkSession spark =
        TestCluster.local(
            2,
            Map.of(
                "spark.serializer",
                KryoSerializer.class.getName(),
                "spark.collectives.backend",
                "cpu"))) {
      RankedDataset ranks = Collectives.on(spark.range(2)).ranks(2);
      RankedDataset lasting = ranks.checkpointDir(directory.toUri().toString());
      List<State> expected = List.of(new State(0, List.of("a")), new State(1, List.of("a")));

      List<List<State>> gathered =
          lasting.run(
              (comm, shard) -> {
                State own = new State(comm.rank(), List.of("a"));
                comm.checkpoint(own);
                return new ArrayList<>(comm.allGatherObject(own));
              });
      List<State> restored = lasting.run((comm, shard) -> comm.<State>restore().orElseThrow());

      assertThat(gathered).containsExactly(expected, expected);
      assertThat(restored).isEqualTo(expected);
      assertThatThrownBy(() -> ranks.run((comm, shard) -> new Plain(comm.rank())))
          .hasStackTraceContaining("NotSerializableException: " + Plain.class.getName());
    }
  }
}
