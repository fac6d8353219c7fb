package io.sparkcollectives.internal.scheduling;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.TestCluster;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.BarrierTaskContext;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.MapPartitionsFunction;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.shuffle.FetchFailedException;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.util.TaskCompletionListener;
import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import scala.collection.JavaConverters;
import scala.reflect.ClassTag;

/** Pins what the failure protocol assumes about Spark. */
@Tag("contract")
@Timeout(300)
class SparkRetriesTest {
  @TempDir Path directory;

  private interface Task extends Serializable {
    void run(BarrierTaskContext context) throws Exception;
  }

  /** Each of two tasks returns the number of its stage's attempt. */
  private static JavaRDD<Integer> barrier(Task task) {
    JavaRDD<Integer> input =
        JavaSparkContext.fromSparkContext(TestCluster.shared().sparkContext())
            .parallelize(List.of(0, 1), 2);
    ClassTag<Integer> tag = input.classTag();
    Body body =
        rows -> {
          try {
            task.run(BarrierTaskContext.get());
          } catch (Exception e) {
            throw new IllegalStateException(e);
          }
          return JavaConverters.asScalaIterator(
              List.of(TaskContext.get().stageAttemptNumber()).iterator());
        };
    return input.rdd().barrier().mapPartitions(body, false, tag).toJavaRDD();
  }

  private interface Body
      extends scala.Function1<
              scala.collection.Iterator<Integer>, scala.collection.Iterator<Integer>>,
          Serializable {}

  private static void failOnce(TaskContext context) {
    if (context.partitionId() == 1 && context.stageAttemptNumber() == 0) {
      throw new IllegalStateException("once");
    }
  }

  @Test
  void aBarrierResultStageIsNotRetried() {
    assertThatThrownBy(() -> barrier(SparkRetriesTest::failOnce).collect())
        .hasMessageContaining("Could not recover from a failed barrier ResultStage");
  }

  @Test
  void aBarrierMapStageIsRetriedEvenForAUsersException() {
    // Not always whole: a sibling's success that arrives just after the failure is kept.
    assertThat(barrier(SparkRetriesTest::failOnce).repartition(1).collect()).hasSize(2).contains(1);
  }

  @RepeatedTest(10)
  void aGroupsStageIsRetriedWholeEvenIfSomeTasksSucceeded() {
    List<Integer> attempts =
        RankJobs.run(
            3,
            comm -> {
              // This runs after the commit, and races with the other ranks' success.
              TaskCompletionListener failing = SparkRetriesTest::failOnce;
              TaskContext.get().addTaskCompletionListener(failing);
              return comm.attempt();
            });
    assertThat(attempts).containsExactly(1, 1, 1);
  }

  @Test
  void aFailedTasksSiblingGetsOnlyAFlagOutsideSql() {
    MarkerFiles markers = new MarkerFiles(directory);
    barrier(
            context -> {
              if (context.stageAttemptNumber() == 0 && context.partitionId() == 0) {
                markers.set("running", true);
                MarkerFiles.awaitTrue("the kill flag", context::isInterrupted);
                markers.set("interrupted", catchThrowable(() -> Thread.sleep(200)) != null);
              }
              markers.await("running");
              failOnce(context);
            })
        .repartition(1)
        .collect();
    assertThat(markers.await("interrupted")).isEqualTo("false");
  }

  @Test
  void inASqlJobAFailedTasksSiblingIsInterruptedToo() {
    MarkerFiles markers = new MarkerFiles(directory);
    JavaRDD<Integer> attempts =
        barrier(
            context -> {
              if (context.stageAttemptNumber() == 0 && context.partitionId() == 0) {
                markers.set("running", true);
                markers.set("woken", catchThrowable(() -> Thread.sleep(30_000)));
              }
              markers.await("running");
              failOnce(context);
            });
    TestCluster.shared()
        .createDataset(attempts.repartition(1).rdd(), Encoders.INT())
        .collectAsList();
    assertThat(markers.await("woken")).contains("InterruptedException");
  }

  @Test
  void afterAFetchFailureSiblingsAreLeftRunningButTheGroupEndsThem() throws Exception {
    MarkerFiles markers = new MarkerFiles(directory);
    Dataset<Long> unfetchable =
        TestCluster.shared()
            .range(0, 2, 1, 2)
            .repartition(2)
            .mapPartitions(
                (MapPartitionsFunction<Long, Long>)
                    rows -> {
                      if (TaskContext.getPartitionId() == 1 && !markers.has("failed")) {
                        markers.await("running");
                        markers.set("failed", true);
                        // The ID is private to Spark, so it is taken from the stage's own events.
                        int shuffle = Integer.parseInt(markers.await("shuffle"));
                        throw new FetchFailedException(null, shuffle, -1, -1, 0, "injected", null);
                      }
                      if (TaskContext.getPartitionId() == 0 && !markers.has("running")) {
                        markers.set("running", true);
                        Throwable woken = catchThrowable(() -> Thread.sleep(100_000));
                        markers.set(
                            "sibling", woken + ", killed " + TaskContext.get().isInterrupted());
                      }
                      return rows;
                    },
                Encoders.LONG());
    SparkListener shuffles =
        new SparkListener() {
          @Override
          public void onStageCompleted(SparkListenerStageCompleted event) {
            if (!markers.has("shuffle")) {
              markers.set("shuffle", event.stageInfo().shuffleDepId().get());
            }
          }
        };
    SparkContext context = TestCluster.shared().sparkContext();
    context.listenerBus().waitUntilEmpty();
    context.addSparkListener(shuffles);
    try {
      assertThat(RankJobs.run(Collectives.on(unfetchable.toDF()).ranks(2), Communicator::attempt))
          .containsExactly(1, 1);
    } finally {
      context.removeSparkListener(shuffles);
    }
    assertThat(markers.await("sibling")).contains("InterruptedException", "killed false");
  }
}
