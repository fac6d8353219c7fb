package io.sparkcollectives.internal.ui;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.StopsSharedCluster;
import io.sparkcollectives.testing.TestCluster;
import java.util.Map;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The links to ranks' logs, which only real executors have. */
@Tag("slow")
@Timeout(300)
@StopsSharedCluster
class RankLogsTest {
  @Test
  void aRankLinksToItsExecutorsLogs() {
    SparkSession spark =
        TestCluster.start(1, Map.of("spark.ui.enabled", "true", "spark.ui.port", "0"));
    try {
      WebUi ui = new WebUi(spark);
      RankJobs.run(spark, 1, Communicator::rank);
      String group = WebUi.links(ui.awaitPage("/collectives/", "/group/"), "/group/").get(0);
      assertThat(WebUi.links(ui.page(group), "logPage"))
          .hasSize(2)
          .allMatch(link -> link.contains("executorId=0&logType=std"));
    } finally {
      spark.stop();
    }
  }
}
