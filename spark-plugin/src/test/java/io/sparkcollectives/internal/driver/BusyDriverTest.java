package io.sparkcollectives.internal.driver;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.CollectivesPlugin;
import io.sparkcollectives.testing.Background;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.TestCluster;
import java.nio.file.Path;
import java.text.ParseException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.api.plugin.SparkPlugin;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Heartbeats are answered whatever else the driver is waiting for. */
@Tag("slow")
@Timeout(180)
class BusyDriverTest {
  private static final Duration STALL = Duration.ofSeconds(3);
  private static SparkSession spark;

  /** Holds the thread that serves all plugins' messages, for as many milliseconds as it is told. */
  public static final class BlockingPlugin implements SparkPlugin {
    static volatile PluginContext onExecutor;

    @Override
    public DriverPlugin driverPlugin() {
      return new DriverPlugin() {
        @Override
        public Object receive(Object millis) throws InterruptedException {
          Thread.sleep((Long) millis);
          return millis;
        }
      };
    }

    @Override
    public ExecutorPlugin executorPlugin() {
      return new ExecutorPlugin() {
        @Override
        public void init(PluginContext plugin, Map<String, String> fromDriver) {
          onExecutor = plugin;
        }
      };
    }
  }

  @BeforeAll
  static void start() {
    spark =
        TestCluster.start(
            2,
            Map.of(
                "spark.plugins",
                CollectivesPlugin.class.getName() + "," + BlockingPlugin.class.getName(),
                "spark.collectives.stallTimeout",
                STALL.toSeconds() + "s"));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @Test
  void anotherPluginCannotSilenceTheRanks() {
    List<Integer> attempts =
        RankJobs.run(
            spark,
            2,
            comm -> {
              comm.barrier();
              if (comm.rank() == 0 && comm.attempt() == 0) {
                BlockingPlugin.onExecutor.ask(2 * STALL.toMillis());
              }
              comm.barrier();
              return comm.attempt();
            });
    assertThat(attempts).containsExactly(0, 0);
  }

  @Test
  void theCoordinatorDoesNotWaitForSparksScheduler(@TempDir Path directory) throws Exception {
    MarkerFiles markers = new MarkerFiles(directory);
    var coordinator = DriverRuntime.of(spark.sparkContext()).coordinator();
    CompletableFuture<?> job =
        Background.run(
            () ->
                RankJobs.run(
                    spark,
                    2,
                    comm -> {
                      comm.barrier();
                      markers.set("running", true);
                      markers.await("locked");
                      throw new ParseException("bad record", 0);
                    }));
    markers.await("running");

    synchronized (spark.sparkContext().taskScheduler()) {
      markers.set("locked", true);
      Background.run(
              () -> MarkerFiles.awaitTrue("its end", () -> coordinator.liveGroups().isEmpty()))
          .get(30, TimeUnit.SECONDS);
    }
    assertThatThrownBy(job::join).hasRootCauseInstanceOf(ParseException.class);
  }
}
