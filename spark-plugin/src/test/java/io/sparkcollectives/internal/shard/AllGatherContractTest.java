package io.sparkcollectives.internal.shard;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.internal.columnar.Partitions;
import io.sparkcollectives.internal.columnar.RandomRows;
import io.sparkcollectives.testing.TestCluster;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

@Tag("contract")
@Tag("operators")
class AllGatherContractTest {
  private static void assertEveryRankGetsEveryRow(Dataset<Row> rows, int ranks) {
    Object expected = rows.collectAsList().stream().map(RandomRows::plain).toList();

    Dataset<Row> gathered = Collectives.on(rows).ranks(ranks).allGather();

    assertThat(gathered.schema()).isEqualTo(rows.schema());
    assertThat(Partitions.collect(gathered))
        .hasSize(ranks)
        .allSatisfy(
            copy -> assertThat(copy.stream().map(RandomRows::plain).toList()).isEqualTo(expected));
  }

  @Test
  void unevenRanksGiveAllRowsInOrderWithNoPadding() {
    assertEveryRankGetsEveryRow(
        Partitions.numbered(TestCluster.shared(), new int[] {18, 19, 18, 18}, "id"), 4);
  }

  @Test
  void noRowsAndNoColumnsAreFine() {
    assertEveryRankGetsEveryRow(
        Partitions.numbered(TestCluster.shared(), new int[] {0, 0}, "array(string(id))"), 2);
    assertEveryRankGetsEveryRow(Partitions.numbered(TestCluster.shared(), new int[] {2, 3}), 2);
  }

  @Test
  void typesThatCudfLacksTravelToo() {
    assertEveryRankGetsEveryRow(
        Partitions.numbered(
            TestCluster.shared(), new int[] {2, 1}, "make_interval(int(id), 1, 0, 2)", "struct()"),
        2);
  }

  /** Rank 0 has most of the rows, and each rank gets many pages. */
  @Test
  void largeSharesTravelInPieces() {
    RankChecks.onEachRank(
        Partitions.numbered(
            TestCluster.shared(), new int[] {400, 3}, "id", "repeat(char(65 + id % 26), 100000) s"),
        2,
        (comm, shard) -> {
          Iterator<Row> rows = comm.allGather(shard).rows();
          for (long id = 0; id < 403; id++) {
            String text = Character.toString(65 + (int) id % 26).repeat(100_000);
            assertThat(rows.next().equals(RowFactory.create(id, text))).as("row %d", id).isTrue();
          }
          assertThat(rows).isExhausted();
        });
  }

  @ParameterizedTest
  @MethodSource("io.sparkcollectives.internal.shard.ReductionPropertyTest#seeds")
  void randomSchemasArriveUnchanged(int seed) {
    RandomRows random = new RandomRows(seed);
    StructType schema = random.schema(5, 3);
    for (DataType atom : RandomRows.ATOMS) {
      schema = schema.add("c" + schema.length(), atom);
    }
    int ranks = 1 + seed % 4;
    List<List<Row>> partitions = new ArrayList<>();
    for (int rank = 0; rank < ranks; rank++) {
      partitions.add(random.rows(schema, new int[] {70, 1, 0, 9, 33}[(seed + rank) % 5]));
    }

    assertEveryRankGetsEveryRow(Partitions.of(TestCluster.shared(), schema, partitions), ranks);
  }
}
