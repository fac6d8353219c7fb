package io.sparkcollectives.hosts;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.hosts.HostSpec;
import io.sparkcollectives.testing.hosts.MultiHostCluster;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.Utils;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** What only a cluster of several hosts shows of checkpoints and gangs. */
@Tag("hosts")
@Timeout(300)
class LongJobsTest {
  private MultiHostCluster cluster;
  private MarkerFiles markers;

  @BeforeEach
  void start(@TempDir Path directory) throws IOException {
    markers = new MarkerFiles(directory);
    cluster =
        MultiHostCluster.start(
            HostSpec.named("node1").withExecutors(2), HostSpec.named("node2").withExecutors(2));
  }

  @AfterEach
  void stop() throws IOException {
    if (cluster != null) {
      cluster.close();
    }
  }

  @Test
  void aGangRefusesTwinsAndOutlivesAWholeHost() throws Exception {
    SparkSession spark =
        cluster.session(
            Map.of(
                "spark.collectives.scheduling", "gang",
                "spark.speculation", "true",
                "spark.speculation.task.duration.threshold", "10ms"));
    MarkerFiles markers = this.markers;
    spark
        .sparkContext()
        .addSparkListener(
            new SparkListener() {
              @Override
              public void onTaskEnd(SparkListenerTaskEnd event) {
                if (event.taskInfo().speculative() && !markers.has("twin")) {
                  markers.set("twin", event.reason());
                }
              }
            });
    // Spark makes twins only of a stage that fits one executor, and only on another host.
    RankJobs.Code<String> code =
        comm -> {
          if (comm.attempt() == 0) {
            assertThat(TaskContext.get().attemptNumber()).isZero();
            comm.checkpoint("saved");
            markers.set("host", Utils.localHostName());
            markers.await("never");
          }
          return comm.<String>restore().orElse("lost");
        };
    var job = CompletableFuture.supplyAsync(() -> RankJobs.run(spark, 1, code));
    assertThat(markers.await("twin")).startsWith("TaskKilled");
    cluster.network().remove(markers.await("host"));
    assertThat(job.get()).containsExactly("saved");
  }
}
