package io.sparkcollectives.internal.sql;

import static io.sparkcollectives.internal.sql.OperatorFixtures.loseShuffles;
import static org.apache.spark.sql.functions.max;
import static org.apache.spark.sql.functions.rand;
import static org.apache.spark.sql.functions.udf;
import static org.apache.spark.sql.types.DataTypes.LongType;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.internal.sql.rdd.ScalaSeqs;
import io.sparkcollectives.internal.sql.rdd.Shuffles;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.TestCluster;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.ForeachFunction;
import org.apache.spark.rdd.RDD;
import org.apache.spark.shuffle.MetadataFetchFailedException;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.storage.RDDBlockId;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Rows of two runs of a function never meet in one answer. */
@Tag("versions")
@Tag("scheduling")
class OneRunTest {
  private static final String MIXED = "rows of an earlier run of mapRanks";

  private final SparkSession spark = TestCluster.shared().newSession();

  @AfterEach
  void dropCaches() {
    spark.catalog().clearCache();
  }

  /** Each of three ranks returns the same number. */
  private Dataset<Row> number(boolean random) {
    return Collectives.on(spark.range(0, 3, 1, 3))
        .ranks(3)
        .mapRanks(
            StructType.fromDDL("n bigint"),
            (comm, shard) -> {
              long[] number = {random ? ThreadLocalRandom.current().nextLong() : 7};
              comm.allReduce(number, ReduceOp.SUM);
              return List.of(RowFactory.create(number[0])).iterator();
            });
  }

  private void loseACachedPartition() {
    for (RDD<?> cache : ScalaSeqs.toJava(spark.sparkContext().getPersistentRDDs().values())) {
      SparkEnv.get().blockManager().master().removeBlock(new RDDBlockId(cache.id(), 1));
    }
    loseShuffles(spark);
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void allUsesInAQueryShareARun(boolean adaptive) {
    spark.conf().set("spark.sql.adaptive.enabled", adaptive);
    Dataset<Row> r = number(true);
    assertThat(r.exceptAll(r).collectAsList()).isEmpty();
    assertThat(r.union(r).distinct().collectAsList()).hasSize(1);
    assertThat(r.crossJoin(r.agg(max("n").as("m"))).where("n = m").count()).isEqualTo(3);
    assertThat(r.union(r).javaRDD().distinct(1).count()).isEqualTo(1);
    assertThat(r.union(r).distinct().javaRDD().count()).isEqualTo(1);
    r.createOrReplaceTempView("r");
    assertThat(spark.sql("select * from r where n = (select max(n) from r)").count()).isEqualTo(3);
    // As under PySpark's `rdd`, this has no SQL execution.
    assertThat(
            spark
                .sql("select * from r where n = (select max(n) from r)")
                .queryExecution()
                .toRdd()
                .count())
        .isEqualTo(3);
  }

  @Test
  void eachQueryHasARunOfItsOwn() {
    Dataset<Row> r = number(true);
    assertThat(
            List.of(
                r.first(),
                r.first(),
                r.select("n").javaRDD().first(),
                r.select("n").javaRDD().first()))
        .doesNotHaveDuplicates();
  }

  @Test
  void anIteratorFailsRatherThanGoOnWithOtherRows() {
    Iterator<Row> rows = number(true).toLocalIterator();
    assertThat(rows.next().length()).isOne();
    loseShuffles(spark);
    assertThatThrownBy(rows::next).hasMessageContainingAll(MIXED, "checkpoint()");
  }

  @Test
  void anIteratorGoesOnWithTheSameRows() {
    Iterator<Row> rows = number(false).toLocalIterator();
    Row first = rows.next();
    loseShuffles(spark);
    assertThat(rows).toIterable().containsExactly(first, first);
  }

  @Test
  void aCacheFailsRatherThanRefillWithOtherRows() {
    Dataset<Row> r = number(true).cache();
    assertThat(r.distinct().count()).isOne();
    loseACachedPartition();
    assertThatThrownBy(() -> r.distinct().count()).hasMessageContainingAll(MIXED, "Unpersist");
    assertThat(r.unpersist(true).cache().distinct().count()).isOne();
  }

  @Test
  void aCacheRefillsWithTheSameRows() {
    Dataset<Row> r = number(false).cache();
    Dataset<Row> builtIn = Collectives.on(r).ranks(3).withAllReduce(Reduction.sum("n")).cache();
    List<Row> before = builtIn.select("*").collectAsList();
    loseACachedPartition();
    assertThat(builtIn.select("*").collectAsList()).hasSize(3).isEqualTo(before);
  }

  @Test
  void aSecondActionMayHaveAnotherRun() {
    Dataset<Row> r = number(true);
    Row first = r.collectAsList().get(0);
    loseShuffles(spark);
    assertThat(r.collectAsList().stream().distinct()).hasSize(1).doesNotContain(first);
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void anIteratorOverAShuffleOfTheResultFailsToo(boolean adaptive) {
    spark.conf().set("spark.sql.adaptive.enabled", adaptive);
    Iterator<Row> rows = number(true).repartition(3, rand(1)).toLocalIterator();
    assertThat(rows.next().length()).isOne();
    loseShuffles(spark);
    assertThatThrownBy(() -> rows.forEachRemaining(row -> {})).hasMessageContaining(MIXED);
  }

  /** Releases before 4.1 have no such setting, and compute the shuffle anew, whole. */
  @Test
  void aShuffleThatIsLostInPartWithinAJobNeverHoldsTwoRuns(@TempDir Path folder) {
    spark.conf().set("spark.sql.adaptive.enabled", false);
    spark.conf().set("spark.sql.shuffle.orderIndependentChecksum.enableFullRetryOnMismatch", true);
    MarkerFiles markers = new MarkerFiles(folder);
    // An exchange reads the active session's settings.
    RDD<InternalRow> rows =
        spark.withActive(() -> number(true).repartition(1).queryExecution().toRdd());
    JavaRDD<Long> numbers = rows.toJavaRDD().map(row -> row.getLong(0));
    int exchange = Shuffles.dependencyOf(rows).shuffleId();
    int handOver = Shuffles.dependencyOf(Shuffles.dependencyOf(rows).rdd()).shuffleId();
    JavaFutureAction<List<Long>> job =
        numbers
            .mapPartitions(
                part -> {
                  if (TaskContext.get().stageAttemptNumber() == 0) {
                    markers.set("shuffled", true);
                    markers.await("lost");
                    // A fetch that failed, which blames no executor.
                    throw new MetadataFetchFailedException(exchange, 0, "lost");
                  }
                  return part;
                })
            .collectAsync();
    markers.await("shuffled");
    loseOneOutput(exchange);
    loseOneOutput(handOver);
    markers.set("lost", true);

    try {
      assertThat(job.get().stream().distinct()).hasSize(1);
    } catch (ExecutionException | InterruptedException e) {
      assertThat(e).hasStackTraceContaining(MIXED);
    }
  }

  @Test
  void aReductionIsOfTheRowsBesideItWhenOnlyThoseAreLost() {
    Column random = udf(() -> ThreadLocalRandom.current().nextLong(1L << 40), LongType).apply();
    RDD<InternalRow> rows =
        Collectives.on(spark.range(0, 20, 1, 5).select(random.as("n")))
            .ranks(3)
            .withAllReduce(Reduction.sum("n"))
            .queryExecution()
            .toRdd();
    JavaRDD<List<Long>> pairs = rows.toJavaRDD().map(r -> List.of(r.getLong(0), r.getLong(1)));
    long before = pairs.collect().get(0).get(1);

    RDD<?> zipped = rows;
    while (zipped.dependencies().size() == 1) {
      zipped = zipped.dependencies().head().rdd();
    }
    loseOneOutput(Shuffles.dependencyOf(zipped.dependencies().last().rdd()).shuffleId());

    List<List<Long>> after = pairs.collect();
    long sum = after.stream().mapToLong(pair -> pair.get(0)).sum();
    assertThat(sum).isNotEqualTo(before);
    assertThat(after).hasSize(20).allMatch(pair -> pair.get(1) == sum);
  }

  private static void loseOneOutput(int shuffle) {
    var outputs = (MapOutputTrackerMaster) SparkEnv.get().mapOutputTracker();
    outputs.unregisterMapOutput(
        shuffle, 0, outputs.shuffleStatuses().apply(shuffle).mapStatuses()[0].location());
  }

  @Test
  void aCacheThatFailedTasksFilledIsNotMixedEither() {
    Dataset<Row> r = number(true).cache();
    ForeachFunction<Row> failing =
        row -> {
          throw new IllegalStateException("the reader's fault");
        };
    spark.conf().set("spark.sql.adaptive.enabled", false);
    assertThatThrownBy(() -> r.foreach(failing)).hasMessageContaining("the reader's fault");
    loseACachedPartition();
    assertThatThrownBy(() -> r.distinct().count()).hasMessageContaining(MIXED);
  }
}
