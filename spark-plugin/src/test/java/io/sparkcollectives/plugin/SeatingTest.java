package io.sparkcollectives.plugin;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.testing.Ranks;
import io.sparkcollectives.testing.TestCluster;
import java.util.List;
import org.apache.spark.SparkEnv;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("contract")
class SeatingTest {
  @Test
  void aGroupOnAllSlotsSitsAsTheOneBefore() {
    Ranks.Code<String> executor = comm -> SparkEnv.get().executorId();
    List<String> first = Ranks.run(TestCluster.SHARED_EXECUTORS, executor);
    assertThat(first).doesNotHaveDuplicates();
    for (int job = 0; job < 3; job++) {
      assertThat(Ranks.run(TestCluster.SHARED_EXECUTORS, executor)).isEqualTo(first);
    }
  }
}
