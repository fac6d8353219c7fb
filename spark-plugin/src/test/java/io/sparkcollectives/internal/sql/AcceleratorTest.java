package io.sparkcollectives.internal.sql;

import static io.sparkcollectives.internal.sql.OperatorFixtures.metric;
import static io.sparkcollectives.internal.sql.OperatorFixtures.row;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.withinPercentage;

import ai.rapids.cudf.Table;
import io.sparkcollectives.Collectives;
import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.cudf.Cudf;
import io.sparkcollectives.testing.TestCluster;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.commons.lang3.reflect.MethodUtils;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scala.Tuple2;

/** Ranks take the RAPIDS Accelerator's batches where they lie. Spark SQL on the CPU is the peer. */
@Tag("accelerator")
@Timeout(300)
class AcceleratorTest {
  private static final int ROWS = 3000;
  private static final List<String> SCALARS = List.of("b", "s", "i", "id", "f", "d", "gaps");

  private final SparkSession gpu = TestCluster.shared().newSession();
  private final SparkSession cpu = TestCluster.shared().newSession();
  @TempDir Path folder;

  @BeforeEach
  void smallBatchesAndAPartitionForEachFile() {
    cpu.conf().set("spark.rapids.sql.enabled", false);
    gpu.conf().set("spark.rapids.sql.reader.batchSizeRows", 400);
    gpu.conf().set("spark.sql.files.openCostInBytes", "1g");
  }

  private Dataset<Row> written(int partitions) {
    cpu.range(0, ROWS, 1, partitions)
        .selectExpr(
            "id",
            "tinyint(id % 100 - 40) b",
            "smallint(id - 900) s",
            "int(id * id) i",
            "float(id / 8) f",
            "id / 4 - 100 d",
            "if(id % 3 = 0, null, id) gaps",
            "array(float(id), float(-id % 7), float(1)) dense",
            "array(id, if(id = 1700, null, 2)) holed",
            "array_repeat(id, int(id % 3)) ragged")
        .write()
        .option("parquet.block.size", 8192)
        .mode("overwrite")
        .parquet(folder.toString());
    return cpu.read().parquet(folder.toString());
  }

  private RankedDataset ranks() {
    return Collectives.on(gpu.read().parquet(folder.toString())).ranks(2);
  }

  private static List<Row> collectFromGpu(Dataset<Row> result, long rows) {
    List<Row> collected = result.collectAsList();
    assertThat(result.queryExecution().executedPlan().toString()).contains("reads=[GPU columns]");
    assertThat(metric(result, "numDeviceRows")).isEqualTo(rows);
    return collected;
  }

  @ParameterizedTest
  @CsvSource({"2, false", "5, false", "2, true", "5, true"})
  void operatorsAgreeWithSparkSql(int partitions, boolean outOfMemory) {
    Dataset<Row> input = written(partitions);
    gpu.conf().set("spark.rapids.sql.test.injectRetryOOM", outOfMemory);
    List<String> aggregates = new ArrayList<>();
    List<Reduction> reductions = new ArrayList<>();
    for (String name : SCALARS) {
      Stream.of("sum", "min", "max", "avg", "variance")
          .forEach(function -> aggregates.add(function + "(" + name + ")"));
      reductions.addAll(
          List.of(
              Reduction.sum(name),
              Reduction.min(name),
              Reduction.max(name),
              Reduction.mean(name),
              Reduction.variance(name)));
    }
    aggregates.add("array(sum(dense[0]), sum(dense[1]), sum(dense[2]))");
    aggregates.add("array(sum(holed[0]), sum(holed[1]))");
    aggregates.add("count(1)");
    reductions.addAll(List.of(Reduction.sum("dense"), Reduction.sum("holed"), Reduction.count()));
    Row expected = input.selectExpr(aggregates.toArray(String[]::new)).first();

    Row reduced =
        collectFromGpu(ranks().allReduce(reductions.toArray(Reduction[]::new)), ROWS).get(0);
    for (int i = 0; i < expected.size(); i++) {
      if (expected.get(i) instanceof Double value) {
        assertThat(reduced.getDouble(i))
            .as(aggregates.get(i))
            .isCloseTo(value, withinPercentage(1e-9));
      } else {
        assertThat(reduced.get(i)).as(aggregates.get(i)).isEqualTo(expected.get(i));
      }
    }
    assertThat(collectFromGpu(ranks().withAllReduce(Reduction.sum("gaps")), ROWS))
        .containsExactlyInAnyOrderElementsOf(
            input.crossJoin(input.selectExpr("sum(gaps)")).collectAsList());
    assertThat(collectFromGpu(ranks().allGather(), ROWS).subList(ROWS, 2 * ROWS))
        .containsExactlyInAnyOrderElementsOf(input.collectAsList());
    assertThat(
            collectFromGpu(
                ranks().mapRanks("n bigint", (comm, shard) -> List.of(check(shard)).iterator()),
                ROWS))
        .containsExactly(row(ROWS / 2L), row(ROWS / 2L));
  }

  private static Row check(Shard shard) throws Exception {
    List<Row> rows = new ArrayList<>();
    shard.rows().forEachRemaining(rows::add);
    assertThat(shard.column("id").toLongArray())
        .isEqualTo(rows.stream().mapToLong(row -> row.getLong(0)).toArray());
    assertThat(shard.column("s").toIntArray())
        .isEqualTo(rows.stream().mapToInt(row -> (int) row.getLong(0) - 900).toArray());
    assertThat(shard.column("dense").toFloatArray())
        .containsExactly(
            rows.stream().flatMap(row -> row.<Float>getList(7).stream()).toArray(Float[]::new));
    assertThatThrownBy(() -> shard.column("gaps")).hasMessageContaining("nulls");
    assertThatThrownBy(() -> shard.column("ragged")).hasMessageContaining("ragged");
    try (Table table = Cudf.table(shard)) {
      assertThat(table.getRowCount()).isEqualTo(rows.size());
    }
    assertThat(holdsSemaphore()).isFalse();
    return row(shard.rowCount());
  }

  private static boolean holdsSemaphore() throws ReflectiveOperationException {
    Class<?> shims = Class.forName("com.nvidia.spark.rapids.ShimLoader");
    Class<?> semaphore =
        ((ClassLoader) MethodUtils.invokeStaticMethod(shims, "getShimClassLoader"))
            .loadClass("com.nvidia.spark.rapids.GpuSemaphore");
    var times =
        (Tuple2<?, ?>)
            MethodUtils.invokeStaticMethod(semaphore, "getLastSemAcqAndRelTime", TaskContext.get());
    assertThat((Long) times._1()).as("when it was last taken").isPositive();
    return (Long) times._1() > (Long) times._2();
  }

  @Test
  void aShardLargerThanThePoolIsSpilledByTheAccelerator() {
    gpu.conf().set("spark.rapids.sql.batchSizeBytes", "64m");
    long each = TestCluster.ACCELERATOR_POOL_BYTES / Long.BYTES * 5 / 4;
    Dataset<Row> ends =
        Collectives.on(gpu.range(0, 2 * each, 1, 2))
            .ranks(2)
            .mapRanks(
                "first bigint, last bigint",
                (comm, shard) -> {
                  Buffer ids = shard.column("id");
                  long[] first = ids.slice(0, 1).toLongArray();
                  long[] last = ids.slice(ids.count() - 1, 1).toLongArray();
                  return List.of(row(first[0], last[0])).iterator();
                });
    assertThat(collectFromGpu(ends, 2 * each))
        .containsExactly(row(0L, each - 1), row(each, 2 * each - 1));
  }
}
