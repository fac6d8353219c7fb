package io.sparkcollectives.internal.shard;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.driver.GroupStage;
import io.sparkcollectives.internal.executor.RankTaskBody;
import io.sparkcollectives.internal.executor.SparkSpillFiles;
import io.sparkcollectives.testing.TestCluster;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.Function;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** What the Dataset operators' results cannot show: which path ran, and that a step can rerun. */
@Tag("contract")
class RowOperatorsContractTest {
  private static final StructType SCHEMA = StructType.fromDDL("x double");

  /** Returns the same rank, on which each step of withRecovery runs twice. */
  private static RankContext repeatingSteps(RankContext rank) {
    Communicator comm = rank.communicator();
    Communicator repeating =
        intercept(
            Communicator.class,
            comm,
            "withRecovery",
            arguments -> {
              comm.withRecovery((Callable<?>) arguments[0]);
              return comm.withRecovery((Callable<?>) arguments[0]);
            });
    return intercept(RankContext.class, rank, "communicator", none -> repeating);
  }

  private static <T> T intercept(Class<T> type, T real, String name, Function<Object[], ?> other) {
    return type.cast(
        Proxy.newProxyInstance(
            type.getClassLoader(),
            new Class<?>[] {type},
            (proxy, method, arguments) -> {
              try {
                return method.getName().equals(name)
                    ? other.apply(arguments)
                    : method.invoke(real, arguments);
              } catch (InvocationTargetException e) {
                throw e.getCause();
              }
            }));
  }

  @Test
  void stepsCanRunAgainAndUseCudfExactlyOnNccl() {
    AllReduceRows reducer =
        new AllReduceRows(
            List.of(Reduction.sum("x"), Reduction.variance("x"), Reduction.count()),
            SCHEMA,
            new int[] {0, 0, -1},
            true);
    RankTaskBody<String, String> body =
        (real, inputs) -> {
          RankContext rank = repeatingSteps(real);
          InternalRow row =
              new GenericInternalRow(new Object[] {1.0 + 2 * real.communicator().rank()});
          try (RankShard own =
              RankShard.load(
                  rank,
                  SCHEMA,
                  () -> InputBatch.ofRows(List.of(row).iterator()),
                  SparkSpillFiles.get())) {
            InternalRow totals = reducer.run(rank, own.store()::batches, false);
            try (RankShard all = AllGatherRows.run(rank, own)) {
              return List.of(
                      List.of(totals.getDouble(0), totals.getDouble(1), totals.getLong(2))
                          + Arrays.toString(all.column("x").toDoubleArray())
                          + " gpu="
                          + reducer.reducedOnGpu())
                  .iterator();
            }
          }
        };
    JavaRDD<String> input =
        JavaSparkContext.fromSparkContext(TestCluster.shared().sparkContext())
            .parallelize(List.of(), 2);

    RDD<String> stage =
        GroupStage.create(
            List.of(input.rdd()), 2, null, null, "test", false, body, input.classTag());

    String path = "gpu=" + (TestCluster.backend() == Backend.NCCL);
    assertThat(stage.toJavaRDD().collect())
        .hasSize(2)
        .containsOnly("[4.0, 2.0, 2][1.0, 3.0] " + path);
  }
}
