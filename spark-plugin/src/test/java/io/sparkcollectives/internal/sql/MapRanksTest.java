package io.sparkcollectives.internal.sql;

import static io.sparkcollectives.internal.sql.OperatorFixtures.row;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.internal.columnar.RowIterators;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.TestCluster;
import java.io.Serializable;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Tag("contract")
@Tag("operators")
class MapRanksTest {
  private final SparkSession spark = TestCluster.shared();
  private final RankedDataset ranks = Collectives.on(spark.range(0, 3, 1, 3)).ranks(3);

  @Test
  void twoInputsAreEachDividedByThemselves() {
    Dataset<Row> validation = spark.range(0, 2, 1, 1).selectExpr("'v' || id AS name");

    Dataset<Row> result =
        ranks.mapRanks(
            validation,
            StructType.fromDDL("id bigint, name string, names bigint"),
            (comm, first, second) -> {
              long[] names = {second.rowCount()};
              comm.allReduce(names, ReduceOp.SUM);
              Object name = second.rows().hasNext() ? second.rows().next().getAs("name") : null;
              return List.of(row(first.rows().next().getAs("id"), name, names[0])).iterator();
            });

    assertThat(result.collectAsList())
        .containsExactly(row(0L, "v0", 2L), row(1L, "v1", 2L), row(2L, null, 2L));
  }

  /** What spark-shell makes of a line: an object with all of its values. */
  private record ShellLine(RankedDataset ranks, double rate) implements Serializable {}

  @Test
  void aFunctionMayCaptureARankedDatasetButNotUseIt() {
    ShellLine line = new ShellLine(ranks, 0.1);
    StructType schema = StructType.fromDDL("rate double");

    assertThat(
            ranks
                .mapRanks(schema, (comm, shard) -> List.of(row(line.rate())).iterator())
                .collectAsList())
        .containsExactly(row(0.1), row(0.1), row(0.1));
    assertThatThrownBy(
            () ->
                ranks
                    .mapRanks(schema, (comm, shard) -> line.ranks().allGather().toLocalIterator())
                    .collectAsList())
        .hasMessageContaining("only on the driver");
  }

  @Test
  void oneDatasetMayBeBothInputs() {
    Dataset<Long> ids = spark.range(0, 4, 1, 2);

    Dataset<Row> result =
        Collectives.on(ids)
            .ranks(2)
            .mapRanks(
                ids,
                StructType.fromDDL("first bigint, second bigint"),
                (comm, first, second) ->
                    List.of(row(first.rows().next().get(0), second.rows().next().get(0)))
                        .iterator());

    assertThat(result.collectAsList()).containsExactly(row(0L, 0L), row(2L, 2L));
  }

  @Test
  void partitionRHoldsWhatRankRReturnedEvenIfItReusedTheRow() {
    Dataset<Row> result =
        ranks.mapRanks(
            StructType.fromDDL("x array<int>"),
            (comm, shard) -> {
              int[] reused = {comm.rank(), 0};
              Row row = row(reused);
              return RowIterators.map(
                  IntStream.range(0, comm.rank()).iterator(),
                  i -> {
                    reused[1] = i;
                    return row;
                  });
            });

    assertThat(result.selectExpr("spark_partition_id()", "x[0]", "x[1]").collectAsList())
        .containsExactly(row(1, 1, 0), row(2, 2, 0), row(2, 2, 1));
  }

  @Test
  void aRowThatDoesNotFitFailsTheJob() {
    Dataset<Row> result =
        ranks.mapRanks(
            StructType.fromDDL("n bigint"),
            (comm, shard) -> List.of(row(0L), comm.rank() == 2 ? row(1) : row(1L)).iterator());

    assertThatThrownBy(result::collectAsList)
        .hasMessageContainingAll("Row 1 of rank 2", "`n`", "takes Long, not java.lang.Integer");
  }

  @Test
  void theTimeoutReachesTheRanks() {
    Dataset<Row> result =
        ranks
            .timeout(Duration.ofSeconds(2))
            .mapRanks(
                new StructType(),
                (comm, shard) -> {
                  Thread.sleep(comm.rank() == 1 ? 120_000 : 0);
                  comm.barrier();
                  return Collections.emptyIterator();
                });

    assertThatThrownBy(result::collectAsList)
        .hasMessageContainingAll("rank 1", "did not arrive", "spark.collectives.timeout");
  }

  @Test
  @Timeout(value = 5, unit = TimeUnit.MINUTES)
  void jobsFromSeveralThreadsRunOrQueue() throws Exception {
    // Together they ask for three times the slots that there are.
    List<Integer> sizes = List.of(4, 3, 2, 2, 1);
    List<Callable<List<Row>>> jobs = new ArrayList<>();
    for (int size : sizes) {
      RankedDataset input = Collectives.on(spark.range(0, 10L * size, 1, 3)).ranks(size);
      jobs.add(() -> OperatorFixtures.census(input).select("total").collectAsList());
    }
    ExecutorService threads = Executors.newFixedThreadPool(jobs.size());
    try {
      Iterator<Future<List<Row>>> results = threads.invokeAll(jobs).iterator();
      for (int size : sizes) {
        assertThat(results.next().get()).hasSize(size).containsOnly(row(10L * size));
      }
    } finally {
      threads.shutdownNow();
    }
  }

  /**
   * It ignores interrupts, so only a look after each row can end it: a page of these takes minutes.
   */
  @Test
  void aSlowOutputEndsAtItsNextRowWhenAPeerFails() {
    Dataset<Row> result =
        Collectives.on(TestCluster.shared().range(0, 2, 1, 2))
            .ranks(2)
            .mapRanks(
                "pid bigint",
                (comm, shard) -> {
                  comm.barrier();
                  if (comm.rank() == 0) {
                    throw new IllegalStateException("the peer's fault");
                  }
                  return Stream.generate(
                          () -> {
                            Thread.interrupted();
                            LockSupport.parkNanos(50_000_000);
                            return row(0L);
                          })
                      .iterator();
                });
    RankJobs.Code<Long> pid = comm -> ProcessHandle.current().pid();
    List<Long> executors = RankJobs.run(TestCluster.SHARED_EXECUTORS, pid);

    assertThatThrownBy(result::collectAsList).hasMessageContaining("the peer's fault");
    assertThat(RankJobs.run(TestCluster.SHARED_EXECUTORS, pid)).hasSameElementsAs(executors);
  }
}
