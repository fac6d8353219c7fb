package io.sparkcollectives.internal.sql;

import static io.sparkcollectives.internal.sql.OperatorFixtures.idsIn;
import static io.sparkcollectives.internal.sql.OperatorFixtures.jobs;
import static io.sparkcollectives.internal.sql.OperatorFixtures.loseShuffles;
import static io.sparkcollectives.internal.sql.OperatorFixtures.metric;
import static io.sparkcollectives.internal.sql.OperatorFixtures.row;
import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.internal.sql.rdd.ScalaSeqs;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.TestCluster;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import org.apache.spark.SparkEnv;
import org.apache.spark.SparkStatusTracker;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Each operator agrees with Spark SQL on each way to the ranks, and says which one it took. */
@Tag("contract")
@Tag("operators")
@Tag("slow")
class BatchPathsTest {
  private static final int ROWS = 900;
  private static final int RANKS = 3;

  private final SparkSession spark = TestCluster.shared().newSession();
  @TempDir Path folder;

  @BeforeEach
  void smallBatchesAndAPartitionForEachFile() {
    spark.conf().set("spark.sql.inMemoryColumnarStorage.batchSize", 70);
    spark.conf().set("spark.sql.parquet.columnarReaderBatchSize", 70);
    spark.conf().set("spark.sql.files.openCostInBytes", "1g");
  }

  @AfterEach
  void uncache() {
    spark.catalog().clearCache();
  }

  /** One batch has a null, so that rows and columns take turns. */
  private Dataset<Row> input(String source, int partitions) {
    Dataset<Row> rows =
        spark
            .range(0, ROWS, 1, partitions)
            .selectExpr("id", "array(float(id % 7), if(id = 400, null, float(-id))) x");
    return switch (source) {
      case "cache" -> rows.cache();
      case "parquet" -> {
        rows.write().mode("overwrite").parquet(folder.toString());
        yield spark.read().parquet(folder.toString());
      }
      default -> rows;
    };
  }

  private static Dataset<Row> idsInOrder(RankedDataset ranks) {
    return ranks.mapRanks(
        "ids array<bigint>",
        (comm, shard) -> {
          List<Long> ids = idsIn(shard);
          assertThat(shard.column("id").toLongArray()).containsExactly(ids.toArray(Long[]::new));
          return List.of(row(ids)).iterator();
        });
  }

  private static List<Row> collect(Dataset<Row> result, String form, long shuffled) {
    List<Row> rows = result.collectAsList();
    assertThat(result.queryExecution().executedPlan().toString()).contains("reads=[" + form + "]");
    assertThat(metric(result, "numColumnarRows")).isEqualTo(form.equals("columns") ? ROWS : 0);
    assertThat(metric(result, "numDeviceRows")).isEqualTo(form.equals("GPU columns") ? ROWS : 0);
    assertThat(metric(result, "numShuffledRows")).isEqualTo(shuffled);
    return rows;
  }

  @ParameterizedTest
  @CsvSource({
    "cache, 3, columns",
    "cache, 5, columns",
    "parquet, 3, columns",
    "parquet, 2, columns",
    "computed, 5, rows"
  })
  void operatorsAgreeWithSparkSql(String source, int partitions, String onHost) {
    String form = TestCluster.ACCELERATED && !source.equals("cache") ? "GPU columns" : onHost;
    Dataset<Row> input = input(source, partitions);
    RankedDataset ranks = Collectives.on(input).ranks(RANKS);
    Dataset<Row> sum = input.selectExpr("array(sum(x[0]), sum(x[1]))");
    boolean moves = partitions != RANKS;

    assertThat(collect(ranks.allReduce(Reduction.sum("x")), form, moves ? partitions : 0))
        .isEqualTo(sum.collectAsList());
    assertThat(collect(ranks.withAllReduce(Reduction.sum("x")), form, moves ? ROWS : 0))
        .containsExactlyInAnyOrderElementsOf(input.crossJoin(sum).collectAsList());
    List<Row> gathered = collect(ranks.allGather(), form, moves ? ROWS : 0);
    List<Row> once = gathered.subList(0, ROWS);
    assertThat(once).containsExactlyInAnyOrderElementsOf(input.collectAsList());
    assertThat(gathered)
        .isEqualTo(Collections.nCopies(RANKS, once).stream().flatMap(List::stream).toList());
    assertThat(collect(idsInOrder(ranks), form, moves ? ROWS : 0).stream())
        .flatExtracting(ids -> ids.getList(0))
        .isEqualTo(once.stream().map(row -> row.getLong(0)).toList());
  }

  @ParameterizedTest
  @CsvSource({"false", "true"})
  @Tag("versions")
  void aRanksRowsDependNeitherOnTheirFormNorOnALostShuffle(boolean balanced) {
    RankedDataset rows = Collectives.on(input("computed", 7)).ranks(RANKS);
    List<Row> expected = idsInOrder(balanced ? rows.balanced() : rows).collectAsList();
    RankedDataset columns = Collectives.on(input("cache", 7)).ranks(RANKS);
    Dataset<Row> ids = idsInOrder(balanced ? columns.balanced() : columns);

    assertThat(ids.collectAsList()).isEqualTo(expected);
    loseShuffles(spark);
    assertThat(ids.collectAsList()).isEqualTo(expected);
    assertThat(metric(ids, "numColumnarRows")).as("read again").isEqualTo(ROWS);
  }

  /** Returns how many jobs it takes to collect a result of some width. */
  private int jobsToCollect(int width) {
    Dataset<Row> sums =
        Collectives.on(spark.range(1, 3, 1, 2).selectExpr("array_repeat(id, " + width + ") x"))
            .ranks(2)
            .allReduce(Reduction.max("x"));
    int jobs = jobs(spark);
    List<Long> maxima = sums.first().getList(0);
    assertThat(maxima.equals(Collections.nCopies(width, 2L))).isTrue();
    return jobs(spark) - jobs;
  }

  @Test
  @Tag("versions")
  void aResultOfOver16MibIsReadFromTheShuffle() {
    assertThat(jobsToCollect(3)).isOne();
    assertThat(jobsToCollect(2_200_000)).isEqualTo(2);
  }

  @Test
  @Tag("versions")
  void aCollectedResultTakesNoStageAfterItsOwnAndCanBeReadAgain() {
    Dataset<Row> sum =
        Collectives.on(spark.range(0, 9, 1, 3)).ranks(3).allReduce(Reduction.sum("id"));
    int job = jobs(spark);

    assertThat(sum.collectAsList()).containsExactly(row(36L));
    SparkStatusTracker status = spark.sparkContext().statusTracker();
    MarkerFiles.awaitTrue("the job's record", () -> status.getJobInfo(job).isDefined());
    assertThat(status.getJobInfo(job).get().stageIds()).hasSize(1);
    assertThat(jobs(spark)).isEqualTo(job + 1);
    assertThat(sum.collectAsList()).containsExactly(row(36L));
    loseShuffles(spark);
    assertThat(sum.collectAsList()).containsExactly(row(36L));
    assertThat(sum.takeAsList(0)).isEmpty();
  }

  /** Returns the storage memory that is in use and holds no block of Spark's own. */
  private static long heldOutsideBlocks() {
    SparkEnv env = SparkEnv.get();
    synchronized (env.memoryManager()) {
      var store = env.blockManager().memoryStore();
      long blocks =
          ScalaSeqs.toJava(env.blockManager().getMatchingBlockIds(store::contains)).stream()
              .mapToLong(store::getSize)
              .sum();
      return env.memoryManager().storageMemoryUsed() - blocks - store.currentUnrollMemory();
    }
  }

  @Test
  @Tag("versions")
  void sparkKnowsOfAShardsMemoryAndGetsItBack() {
    spark.conf().set("spark.rapids.sql.enabled", false);
    int ranks = TestCluster.SHARED_EXECUTORS;
    long rowsEach = 100_000;
    List<Row> held =
        Collectives.on(spark.range(0, ranks * rowsEach, 1, ranks))
            .ranks(ranks)
            .mapRanks("bytes bigint", (comm, shard) -> List.of(row(heldOutsideBlocks())).iterator())
            .collectAsList();

    // A row is its size, its null bits and its number.
    assertThat(held)
        .extracting(each -> each.getLong(0) / rowsEach)
        .hasSize(ranks)
        .containsOnly(3L * Long.BYTES);
    assertThat(RankJobs.<Long>run(ranks, comm -> heldOutsideBlocks()))
        .allSatisfy(bytes -> assertThat(bytes).isLessThan(rowsEach));
  }
}
