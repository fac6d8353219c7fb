package io.sparkcollectives.internal.sql;

import static io.sparkcollectives.internal.sql.OperatorFixtures.census;
import static io.sparkcollectives.internal.sql.OperatorFixtures.idsIn;
import static io.sparkcollectives.internal.sql.OperatorFixtures.metric;
import static io.sparkcollectives.internal.sql.OperatorFixtures.row;
import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.testing.LoggedWarnings;
import io.sparkcollectives.testing.TestCluster;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IntSummaryStatistics;
import java.util.List;
import org.apache.spark.api.java.function.MapPartitionsFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** How rows become ranks. */
@Tag("contract")
@Tag("slow")
class RowDistributionTest {
  private static final String SHUFFLED = "numShuffledRows";

  private final SparkSession spark = TestCluster.shared();

  /** Returns a row for each rank, with the values of its first column in the order they came. */
  private static Dataset<Row> idsOf(RankedDataset ranks) {
    return ranks.mapRanks(
        "ids array<bigint>", (comm, shard) -> List.of(row(idsIn(shard))).iterator());
  }

  private static Dataset<Row> idsOf(Dataset<?> input, int ranks) {
    return idsOf(Collectives.on(input).ranks(ranks));
  }

  private static List<List<Long>> inOrder(RankedDataset ranks) {
    return idsOf(ranks).collectAsList().stream()
        .<List<Long>>map(row -> List.copyOf(row.getList(0)))
        .toList();
  }

  private static List<List<Long>> sorted(Dataset<Row> ids) {
    return ids.collectAsList().stream()
        .map(row -> row.<Long>getList(0).stream().sorted().toList())
        .toList();
  }

  @Test
  void aPartitionForEachRankIsNotMoved() {
    Dataset<Row> ids = idsOf(spark.range(0, 8, 1, 4).filter("id < 5"), 4);

    assertThat(sorted(ids))
        .containsExactly(List.of(0L, 1L), List.of(2L, 3L), List.of(4L), List.of());
    assertThat(metric(ids, SHUFFLED)).isZero();
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 64})
  void aRepartitionByKeyHoldsAfterAShuffleOnTheSameKey(int rows) {
    SparkSession session = spark.newSession();
    session.conf().set("spark.sql.shuffle.partitions", 4);
    Dataset<Row> byKey =
        session
            .range(0, rows, 1, 2)
            .selectExpr("id % 8 k", "id")
            .selectExpr("k", "sum(id) over (partition by k) total")
            .repartition(4, functions.col("k"));

    List<List<Long>> keys = sorted(idsOf(byKey, 4));

    assertThat(keys.stream().flatMap(List::stream)).hasSize(rows);
    assertThat(keys.stream().flatMap(own -> own.stream().distinct())).doesNotHaveDuplicates();
  }

  /** Spark makes fewer ranges than it was asked for if it finds few keys. */
  @Test
  @Tag("versions")
  void aRepartitionByRangeKeepsKeysTogetherHoweverFewTheyAre() {
    Dataset<Row> ranges =
        spark.range(0, 6, 1, 2).selectExpr("id % 2 k").repartitionByRange(4, functions.col("k"));

    assertThat(sorted(idsOf(ranges, 4)))
        .containsExactly(List.of(0L, 0L, 0L), List.of(1L, 1L, 1L), List.of(), List.of());
    Dataset<Row> beside = Collectives.on(ranges).ranks(4).withAllReduce(Reduction.count());
    assertThat(beside.selectExpr("int(k) = spark_partition_id()").collectAsList())
        .hasSize(6)
        .containsOnly(row(true));
  }

  @Test
  void aLineageThatSparkRefusesIsShuffledWithItsPartitionsIntact() {
    Dataset<Row> ids = idsOf(spark.range(0, 3, 1, 1).union(spark.range(3, 5, 1, 2)), 3);

    assertThat(sorted(ids)).containsExactly(List.of(0L, 1L, 2L), List.of(3L), List.of(4L));
    assertThat(metric(ids, SHUFFLED)).isEqualTo(5);
  }

  @Test
  void aCoalescedInputWorksEvenWhenCached() {
    Dataset<Long> input = spark.range(0, 100, 1, 6).coalesce(2).cache();
    Dataset<Row> sum = Collectives.on(input).ranks(2).allReduce(Reduction.sum("id"));

    assertThat(sum.collectAsList()).containsExactly(row(4950L));
    assertThat(metric(sum, SHUFFLED)).isEqualTo(2);
    input.unpersist();
  }

  @Test
  void oneLargePartitionIsSpreadRoundRobinOverEverySlot() {
    assertThat(census(Collectives.on(spark.range(0, 10, 1, 1))).collectAsList())
        .containsExactly(row(0, 3L, 10L), row(1, 3L, 10L), row(2, 2L, 10L), row(3, 2L, 10L));
  }

  @Test
  void twoHundredPartitionsOfOneRowAreSpreadRoundRobin() {
    assertThat(census(Collectives.on(spark.range(0, 200, 1, 200)).ranks(4)).collectAsList())
        .containsExactly(
            row(0, 50L, 200L), row(1, 50L, 200L), row(2, 50L, 200L), row(3, 50L, 200L));
  }

  @Test
  void allReduceOverTwoHundredPartitionsShufflesOneRowForEach() {
    Dataset<Row> total =
        Collectives.on(spark.range(0, 100_000, 1, 200))
            .ranks(4)
            .allReduce(Reduction.sum("id"), Reduction.count());

    assertThat(total.collectAsList()).containsExactly(row(4_999_950_000L, 100_000L));
    assertThat(metric(total, SHUFFLED)).isEqualTo(200);
  }

  @Test
  void rowsOfAShuffleGoToTheSameRanksInWhateverOrderTheyArrive() {
    MapPartitionsFunction<Long, Long> scramble =
        part -> {
          List<Long> ids = new ArrayList<>();
          part.forEachRemaining(ids::add);
          Collections.shuffle(ids);
          return ids.iterator();
        };
    Dataset<Long> input =
        spark.range(0, 90, 1, 2).repartition(2).mapPartitions(scramble, Encoders.LONG());

    List<List<Long>> first = sorted(idsOf(input, 3));

    assertThat(sorted(idsOf(input, 3))).isEqualTo(first);
    assertThat(first).allSatisfy(ids -> assertThat(ids).hasSizeBetween(29, 31));
    assertThat(first.stream().flatMap(List::stream)).hasSize(90).doesNotHaveDuplicates();
  }

  @Test
  @Tag("versions")
  void aRankGetsItsRowsInTheOrderOfTheInput() {
    assertThat(inOrder(Collectives.on(spark.range(0, 600, 1, 20)).ranks(3)))
        .allSatisfy(ids -> assertThat(ids).hasSize(200).isSorted());
  }

  @ParameterizedTest
  @CsvSource({"id < 41, 4", "id % 25 < 2, 8", "id % 7 = 0, 13", "id = 99, 4", "id < 0, 2"})
  @Tag("versions")
  void balancedCountsDifferByAtMostOne(String filter, int partitions) {
    Dataset<Long> input = spark.range(0, 200, 1, partitions).where(filter);
    RankedDataset ranks = Collectives.on(input).balanced().ranks(4);
    List<List<Long>> ids = inOrder(ranks);
    IntSummaryStatistics counts = ids.stream().mapToInt(List::size).summaryStatistics();
    assertThat(counts.getMax() - counts.getMin()).isLessThanOrEqualTo(1);
    assertThat(ids.stream().flatMap(List::stream).sorted()).isEqualTo(input.collectAsList());
    assertThat(inOrder(ranks)).isEqualTo(ids);
  }

  @Test
  void keysThatWillBeSplitAreWarnedOf() {
    Dataset<Long> rows = spark.range(9);
    try (LoggedWarnings warnings = new LoggedWarnings()) {
      var unused =
          List.of(idsOf(rows.repartition(3, rows.col("id")), 3), idsOf(rows.repartition(5), 3));
      assertThat(warnings.containing("partitioned by key")).isEmpty();
      var split = idsOf(rows.repartition(5, rows.col("id")).where("id > 1"), 3);
      assertThat(warnings.containing("repartition(3, keys)")).hasSize(1);
      assertThat(sorted(split)).hasSize(3);

      rows.repartition(5, rows.col("id")).createOrReplaceTempView("keyed");
      var unusedView = idsOf(spark.table("keyed"), 2);
      spark.catalog().dropTempView("keyed");
      assertThat(warnings.containing("repartition(2, keys)")).hasSize(1);
    }
  }

  @Test
  void ranksRunOnAnInputThatTheOptimizerKnowsIsEmpty() {
    assertThat(census(Collectives.on(spark.range(9).filter("false")).ranks(2)).collectAsList())
        .containsExactly(row(0, 0L, 0L), row(1, 0L, 0L));
  }

  @Test
  void ranksRunOnAnInputThatAdaptiveExecutionFindsEmpty() {
    Dataset<Row> none =
        spark.range(0, 9, 1, 2).filter("id > 9").selectExpr("id % 2 AS x").distinct();

    assertThat(
            Collectives.on(none)
                .ranks(2)
                .allReduce(Reduction.sum("x"), Reduction.count())
                .collectAsList())
        .containsExactly(row(null, 0L));
  }
}
