package io.sparkcollectives.internal.executor;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.internal.conf.SparkSettings;
import io.sparkcollectives.internal.driver.DriverRuntime;
import io.sparkcollectives.internal.scheduling.AvailableSlots;
import io.sparkcollectives.testing.TestCluster;
import io.sparkcollectives.testing.WorkerGpus;
import java.io.Serializable;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.BarrierTaskContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import scala.Function1;
import scala.Option;
import scala.collection.Iterator;
import scala.reflect.ClassTag$;

/** A rank gets a whole GPU where other tasks share one. The GPUs are only names in a file. */
@Tag("slow")
@Tag("versions")
@Timeout(180)
class FractionalGpuTest {
  @Test
  void eachRankHasAGpuOfItsOwn() {
    Map<String, String> settings = new HashMap<>(WorkerGpus.settings(List.of("4", "6")));
    settings.put("spark.master", "local-cluster[1,8,16384]");
    settings.put(SparkSettings.EXECUTOR_GPUS, "2");
    settings.put(SparkSettings.TASK_GPUS, "0.25");
    SparkSession spark = TestCluster.start(1, settings);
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
