package io.sparkcollectives.internal.scheduling;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.testing.Background;
import io.sparkcollectives.testing.LoggedWarnings;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.TestCluster;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.function.MapFunction;
import org.apache.spark.scheduler.TaskSchedulerImpl;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** A group that cannot get its slots says who has them. */
@Tag("slow")
@Timeout(180)
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class SlotWaitsTest {
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark =
        TestCluster.start(
            2,
            Map.of(
                "spark.collectives.resourceWait", "2s",
                "spark.excludeOnFailure.enabled", "true",
                "spark.excludeOnFailure.application.maxFailedTasksPerExecutor", "1"));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  private static Dataset<Long> heldUntilReleased(MarkerFiles markers, String name) {
    return spark
        .range(0, 1, 1, 1)
        .map(
            (MapFunction<Long, Long>)
                id -> {
                  markers.set(name, SparkEnv.get().executorId());
                  markers.await("release");
                  return id;
                },
            Encoders.LONG());
  }

  /** Both warnings take a minute, so they share it. */
  @Test
  @Order(1)
  void busySlotsAndAnInputThatYieldsNothingAreWarnedOf(@TempDir Path directory) {
    MarkerFiles markers = new MarkerFiles(directory);
    try (LoggedWarnings warnings = new LoggedWarnings()) {
      var ordinary = Background.supply(() -> heldUntilReleased(markers, "task").collectAsList());
      var loading =
          Background.supply(
              () ->
                  Collectives.on(heldUntilReleased(markers, "input"))
                      .ranks(1)
                      .allReduce(Reduction.count())
                      .first());
      String busyExecutor = markers.await("task");
      String loadingExecutor = markers.await("input");
      var waiting = Background.supply(() -> RankJobs.run(spark, 2, Communicator::rank));
      try {
        assertThat(warnings.await("has yielded nothing"))
            .contains("rank 0 (executor " + loadingExecutor, "spark.collectives.loadTimeout");
        assertThat(warnings.await("2 slots have not been free"))
            .contains("held by", "on executor " + busyExecutor, "on executor " + loadingExecutor);
      } finally {
        markers.set("release", true);
      }
      assertThat(ordinary.join()).containsExactly(0L);
      assertThat(loading.join()).extracting(row -> row.getLong(0)).isEqualTo(1L);
      assertThat(waiting.join()).containsExactly(0, 1);
    }
  }

  @Test
  @Order(2)
  void anExcludedExecutorHasNoSlots() {
    Dataset<Long> failingOnOne =
        spark
            .range(0, 8, 1, 8)
            .map(
                (MapFunction<Long, Long>)
                    id -> {
                      if (SparkEnv.get().executorId().equals("1")) {
                        throw new IllegalStateException("a bad disk");
                      }
                      return id;
                    },
                Encoders.LONG());
    var health = ((TaskSchedulerImpl) spark.sparkContext().taskScheduler()).healthTrackerOpt();
    MarkerFiles.awaitTrue(
        "the exclusion",
        () -> failingOnOne.collectAsList().size() == 8 && health.get().isExecutorExcluded("1"));

    assertThatThrownBy(() -> RankJobs.run(spark, 2, Communicator::rank))
        .hasMessageContainingAll(
            "2 ranks must run at once", "only 1 slots", "executor 1 on", "spark.excludeOnFailure");
    List<Row> byDefault = Collectives.on(spark.range(3)).allGather().collectAsList();
    assertThat(byDefault).as("the rows of one rank").hasSize(3);
  }
}
