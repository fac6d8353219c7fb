package io.sparkcollectives.internal.sql;

import static io.sparkcollectives.internal.sql.OperatorFixtures.census;
import static io.sparkcollectives.internal.sql.OperatorFixtures.metric;
import static io.sparkcollectives.internal.sql.OperatorFixtures.row;
import static org.apache.spark.sql.functions.col;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.internal.sql.rdd.ScalaSeqs;
import io.sparkcollectives.testing.TestCluster;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.DoubleStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.ExplainMode;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** A few jobs that lean on as much of Spark's behaviour as they can, for each version of Spark. */
@Tag("versions")
@Timeout(value = 5, unit = TimeUnit.MINUTES)
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class EndToEndTest {
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark = TestCluster.start(2, Map.of());
    assertThat(spark.version())
        .isEqualTo(System.getProperty("test.spark.version", spark.version()));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  private static Dataset<Row> mixedRows(int partitions) {
    return spark
        .range(0, 20, 1, partitions)
        .selectExpr(
            "id",
            "array(id / 4, id * 2) AS pair",
            "if(id % 3 = 0, null, 'row ' || id) AS word",
            "named_struct('price', cast(id / 8 AS decimal(9, 3))) AS item",
            "map(id, date_add(date'2020-01-01', int(id))) AS days");
  }

  @Test
  void allReduceEqualsSparkSql() {
    Dataset<Row> input = mixedRows(5);
    Dataset<Row> total =
        Collectives.on(input)
            .allReduce(Reduction.sum("pair"), Reduction.max("ITEM.price"), Reduction.count());

    assertThat(total.collectAsList())
        .isEqualTo(
            input
                .selectExpr("array(sum(pair[0]), sum(pair[1]))", "max(item.price)", "count(1)")
                .collectAsList());
    assertThat(metric(total, "numRanks")).isEqualTo(2);
    assertThat(metric(total, "numShuffledRows")).isEqualTo(5);
  }

  @Test
  void collectivesChainOverShuffledAndCachedRows() {
    Dataset<Row> input = mixedRows(2).repartition(3);
    Dataset<Row> beside =
        Collectives.on(input).withAllReduce(Reduction.mean("id").as("mean")).cache();
    Dataset<Row> copies = Collectives.on(beside).allGather();

    List<Row> once = input.selectExpr("*", "9.5d").collectAsList();
    assertThat(beside.count()).isEqualTo(20);
    assertThat(copies.collectAsList())
        .containsExactlyInAnyOrderElementsOf(Stream.concat(once.stream(), once.stream()).toList());
  }

  @Test
  void ranksExchangeColumnsShardsAndObjects() {
    Dataset<Row> input = mixedRows(2);
    Dataset<Row> result =
        Collectives.on(input)
            .mapRanks(
                input.filter("id < 3"),
                StructType.fromDDL("last double, few bigint, words array<string>"),
                (comm, all, few) -> {
                  double[] pairs = all.column("pair").toDoubleArray();
                  List<String> words =
                      comm.allGatherObject(all.rows().next().<String>getAs("word") + "!");
                  return List.of(
                          row(pairs[pairs.length - 1], comm.allGather(few).rowCount(), words))
                      .iterator();
                });

    Object words = ScalaSeqs.of(List.of("null!", "row 10!"));
    assertThat(result.collectAsList()).containsExactly(row(18.0, 3L, words), row(38.0, 3L, words));
  }

  @Test
  void columnsComeStraightFromTheCacheAndFromParquet(@TempDir Path folder) {
    Dataset<Row> input = mixedRows(2).select("id", "pair").cache();
    input.write().parquet(folder + "/rows");
    Dataset<Row> ids = spark.range(0, 20, 1, 2).toDF().cache();
    for (Dataset<Row> source : List.of(input, ids, spark.read().parquet(folder + "/rows"))) {
      String name = source.columns()[source.columns().length - 1];
      Dataset<Row> result =
          Collectives.on(source)
              .mapRanks(
                  StructType.fromDDL("sum double"),
                  (comm, shard) -> {
                    double[] sum = {
                      name.equals("id")
                          ? (double) LongStream.of(shard.column(name).toLongArray()).sum()
                          : DoubleStream.of(shard.column(name).toDoubleArray()).sum()
                    };
                    comm.allReduce(sum, ReduceOp.SUM);
                    return List.of(row(sum[0])).iterator();
                  });
      assertThat(result.collectAsList()).containsOnly(row(name.equals("id") ? 190 : 190 * 2.25));
      assertThat(OperatorFixtures.metric(result, "numColumnarRows")).isEqualTo(20);
    }
  }

  @Test
  void aResultJoinsWithItselfAndIsExplained() {
    Dataset<Row> result = census(Collectives.on(spark.range(0, 5, 1, 2)));
    Dataset<Row> pairs =
        result
            .as("a")
            .join(result.as("b"), "total")
            .filter("a.rank < b.rank")
            .orderBy(col("total"));

    assertThat(pairs.select("a.own", "b.own").first()).isEqualTo(row(2L, 3L));
    assertThat(pairs.queryExecution().explainString(ExplainMode.fromString("formatted")))
        .contains("Collective mapRanks", "ranks=2");
  }

  @Test
  void aUsersExceptionFailsTheJobWithItsCause() {
    Dataset<Row> result =
        Collectives.on(spark.range(2))
            .mapRanks(
                new StructType(),
                (comm, shard) -> {
                  if (comm.rank() == 1) {
                    throw new IOException("no model in attempt " + comm.attempt());
                  }
                  comm.barrier();
                  return Collections.emptyIterator();
                });

    assertThatThrownBy(result::collectAsList)
        .hasMessageContainingAll("rank 1", "IOException", "no model in attempt 0");
  }

  @Test
  @Order(Integer.MAX_VALUE)
  void aKilledExecutorMakesAllRanksRunAgain() {
    Dataset<Row> result =
        Collectives.on(spark.range(2))
            .mapRanks(
                StructType.fromDDL("attempt int, sum int"),
                (comm, shard) -> {
                  comm.barrier();
                  if (comm.rank() == 1 && comm.attempt() == 0) {
                    Runtime.getRuntime().halt(1);
                  }
                  int[] sum = {comm.rank() + 1};
                  comm.allReduce(sum, ReduceOp.SUM);
                  return List.of(row(comm.attempt(), sum[0])).iterator();
                });

    // With a shuffle of SQL's own above it, which from Spark 4.2 retries by other rules.
    assertThat(result.groupBy("attempt", "sum").count().collectAsList())
        .containsExactly(row(1, 3, 2L));
  }
}
