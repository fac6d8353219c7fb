package io.sparkcollectives.internal.executor;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.internal.conf.SparkSettings;
import io.sparkcollectives.internal.driver.DriverRuntime;
import io.sparkcollectives.internal.scheduling.AvailableSlots;
import io.sparkcollectives.testing.TestCluster;
import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.spark.BarrierTaskContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import scala.Function1;
import scala.Option;
import scala.collection.Iterator;
import scala.reflect.ClassTag$;

/** A rank gets a whole GPU where other tasks share one. The GPUs are only names in a file. */
@Tag("slow")
@Tag("versions")
@Timeout(180)
class FractionalGpuTest {
  private static final String TWO_GPUS =
      """
      [{"id": {"componentName": "spark.worker", "resourceName": "gpu"}, "addresses": ["4", "6"]}]
      """;

  @Test
  void eachRankHasAGpuOfItsOwn(@TempDir Path directory) throws IOException {
    Path resources = Files.writeString(directory.resolve("gpus.json"), TWO_GPUS);
    SparkSession spark =
        TestCluster.start(
            1,
            Map.of(
                "spark.master",
                "local-cluster[1,8,16384]",
                "spark.worker.resource.gpu.amount",
                "2",
                "spark.worker.resourcesFile",
                resources.toString(),
                SparkSettings.EXECUTOR_GPUS,
                "2",
                SparkSettings.TASK_GPUS,
                "0.25"));
    try {
      AvailableSlots slots = DriverRuntime.of(spark.sparkContext()).slots();
      assertThat(slots.defaultRanks()).isEqualTo(2);
      assertThat(slots.now()).isEqualTo(2);
      for (int job = 0; job < 2; job++) {
        assertThat(gpusOfTwoTasks(spark, slots)).containsExactlyInAnyOrder("4", "6");
      }
    } finally {
      spark.stop();
    }
  }

  private static List<String> gpusOfTwoTasks(SparkSession spark, AvailableSlots slots) {
    Function1<Iterator<Integer>, Iterator<String>> takeGpu =
        (Function1<Iterator<Integer>, Iterator<String>> & Serializable)
            unused -> {
              BarrierTaskContext task = BarrierTaskContext.get();
              String gpu = ExecutorRuntime.get().gpus.assign(task, new BarrierTasks(task).places());
              task.barrier();
              return Option.apply(gpu).iterator();
            };
    return JavaSparkContext.fromSparkContext(spark.sparkContext())
        .parallelize(List.of(0, 1), 2)
        .rdd()
        .barrier()
        .mapPartitions(takeGpu, false, ClassTag$.MODULE$.<String>apply(String.class))
        .withResources(slots.profile())
        .toJavaRDD()
        .collect();
  }
}
