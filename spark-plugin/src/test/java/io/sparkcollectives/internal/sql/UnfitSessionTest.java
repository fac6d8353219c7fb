package io.sparkcollectives.internal.sql;

import static io.sparkcollectives.internal.sql.OperatorFixtures.jobs;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.testing.TestCluster;
import java.util.Map;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;

/** Sessions in which no collective can run. The first error says which setting to change. */
class UnfitSessionTest {
  private static void assertRefused(SparkSession spark, String fix) {
    try {
      RankedDataset ranks = Collectives.on(spark.range(4));
      assertThatThrownBy(() -> ranks.allReduce(Reduction.count())).hasMessageContaining(fix);
      assertThatThrownBy(() -> ranks.ranks(1).allGather()).hasMessageContaining(fix);
      assertThat(jobs(spark)).isZero();
    } finally {
      spark.stop();
    }
  }

  @Test
  void withoutThePlugin() {
    assertRefused(
        TestCluster.local(1, Map.of("spark.plugins", "")),
        "spark.plugins=io.sparkcollectives.CollectivesPlugin");
  }

  @Test
  void withBarrierStagesUnderDynamicAllocation() {
    assertRefused(
        TestCluster.start(
            0,
            Map.of(
                "spark.dynamicAllocation.enabled",
                "true",
                "spark.collectives.scheduling",
                "barrier")),
        "spark.dynamicAllocation.enabled=false");
  }
}
