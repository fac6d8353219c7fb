package io.sparkcollectives.internal.sql;

import static io.sparkcollectives.internal.sql.OperatorFixtures.jobs;
import static io.sparkcollectives.internal.sql.OperatorFixtures.loseShuffles;
import static java.util.stream.Collectors.toSet;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.internal.sql.rdd.ScalaSeqs;
import io.sparkcollectives.internal.sql.rdd.Shuffles;
import io.sparkcollectives.testing.LoggedWarnings;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.TestCluster;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.Serializable;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.storage.ShuffleDataBlockId;
import org.apache.spark.util.LongAccumulator;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("contract")
@Tag("scheduling")
class RunTest {
  private static final AtomicInteger LOSSES = new AtomicInteger();

  private final SparkSession spark = TestCluster.shared();
  private final RankedDataset ranks = Collectives.on(spark.range(0, 10, 1, 5)).ranks(3);

  @Test
  @Tag("versions")
  void valuesComeInRankOrderFromOneRunInOneJob() {
    LongAccumulator calls = spark.sparkContext().longAccumulator();
    int before = jobs(spark);

    List<String> values =
        ranks.run(
            (comm, shard) -> {
              calls.add(1);
              long[] rows = {shard.rowCount()};
              comm.allReduce(rows, ReduceOp.SUM);
              return comm.rank() == 1 ? null : comm.rank() + " of " + rows[0];
            });

    assertThat(values).containsExactly("0 of 10", null, "2 of 10");
    assertThat(calls.sum()).isEqualTo(3);
    assertThat(jobs(spark)).isEqualTo(before + 1);
  }

  @Test
  void aSecondInputIsDividedByItself() {
    List<Long> rows =
        ranks.run(
            spark.range(0, 3, 1, 3), (comm, shard, other) -> other.column("id").toLongArray()[0]);
    assertThat(rows).containsExactly(0L, 1L, 2L);
  }

  private static byte[] bytes(int seed, int size) {
    byte[] bytes = new byte[size];
    new Random(seed).nextBytes(bytes);
    return bytes;
  }

  @Test
  @Tag("versions")
  void largeAndSmallValuesComeWhole() {
    int[] sizes = {5 * ValuePiece.MAX_BYTES + 7, 0, 3 << 20};
    List<byte[]> values = ranks.run((comm, shard) -> bytes(comm.rank(), sizes[comm.rank()]));
    for (int rank = 0; rank < sizes.length; rank++) {
      assertThat(Arrays.mismatch(values.get(rank), bytes(rank, sizes[rank]))).isEqualTo(-1);
    }
  }

  @Test
  void valuesOfMiddlingSizeShareAJob() {
    int before = jobs(spark);
    assertThat(ranks.run((comm, shard) -> new byte[3 << 20])).hasSize(3);
    assertThat(jobs(spark)).isEqualTo(before + 2);
  }

  @ParameterizedTest
  @Tag("versions")
  @ValueSource(ints = {1, 3 << 20})
  void itsOwnShufflesAreDeletedAndThoseOfItsInputStay(int valueBytes) {
    SparkContext context = spark.sparkContext();
    JavaRDD<Long> shuffled = spark.range(0, 100, 1, 2).javaRDD().repartition(5);
    int ofInput = Shuffles.dependencyOf(shuffled.rdd()).shuffleId();
    Dataset<Long> input = spark.createDataset(shuffled.rdd(), Encoders.LONG());

    RankValues values =
        OperatorBuilder.on(input)
            .withRanks(3)
            .balanced()
            .runForBytes(
                List.of(input), (rank, shards) -> SerializedValues.write(new byte[valueBytes]));
    assertThat(SerializedValues.read(values)).hasSize(3);

    assertThat(context.newShuffleId()).isEqualTo(ofInput + 6);
    try {
      MarkerFiles.awaitTrue(
          "only the input's shuffle is left",
          () -> shufflesOnDisk(ofInput).equals(Set.of(ofInput)));
    } finally {
      // Garbage collection must not be what deletes them.
      Reference.reachabilityFence(values);
    }
  }

  /** Returns the shuffles, from one on, of which any executor has a file. */
  private Set<Integer> shufflesOnDisk(int first) {
    return Collectives.on(spark.range(0, 0, 1, TestCluster.SHARED_EXECUTORS))
        .ranks(TestCluster.SHARED_EXECUTORS)
        .run((comm, shard) -> ownShuffleFiles())
        .stream()
        .flatMap(List::stream)
        .filter(id -> id >= first)
        .collect(toSet());
  }

  private static List<Integer> ownShuffleFiles() {
    return ScalaSeqs.toJava(SparkEnv.get().blockManager().diskBlockManager().getAllBlocks())
        .stream()
        .filter(ShuffleDataBlockId.class::isInstance)
        .map(block -> ((ShuffleDataBlockId) block).shuffleId())
        .toList();
  }

  /** Executors check that only with assertions on, as in a user's test in local mode. */
  @Test
  void aPieceOfAnyLengthIsAWholeNumberOfWords() {
    for (int size = 0; size < 10; size++) {
      ValuePiece piece = new ValuePiece(1, 2, 3, ByteBuffer.wrap(bytes(size, size)));
      assertThat(piece.encode().length % Long.BYTES).isZero();
      assertThat(ValuePiece.decode(piece.encode())).isEqualTo(piece);
    }
  }

  /** Loses the stage's output while the driver reads the first rank's value. */
  private static final class Losing implements Serializable {
    private static final long serialVersionUID = 1L;
    private final long number;
    private final byte[] padding;

    Losing(long number, int bytes) {
      this.number = number;
      this.padding = new byte[bytes];
    }

    private void readObject(ObjectInputStream in) throws IOException, ClassNotFoundException {
      in.defaultReadObject();
      if (padding.length == 0 && LOSSES.getAndDecrement() > 0) {
        loseShuffles(TestCluster.shared());
      }
    }
  }

  private List<Losing> randomNumberAfter(int losses) {
    LOSSES.set(losses);
    return ranks.run(
        (comm, shard) -> {
          long[] number = {ThreadLocalRandom.current().nextLong()};
          comm.allReduce(number, ReduceOp.SUM);
          return new Losing(number[0], comm.rank() == 1 ? 4 << 20 : comm.rank());
        });
  }

  @Test
  @Tag("versions")
  void valuesThatAreLostWhileTheyAreReadAreAllOfTheNextRun() {
    try (LoggedWarnings warnings = new LoggedWarnings()) {
      List<Losing> values = randomNumberAfter(1);
      assertThat(values)
          .extracting(value -> value.number)
          .hasSize(3)
          .containsOnly(values.get(0).number);
      assertThat(warnings.containing("function has run again")).hasSize(1);
    }
    assertThatThrownBy(() -> randomNumberAfter(9)).hasMessageContaining("lost 4 times");
  }

  @Test
  void whatCannotBeSerializedIsNamed() {
    assertThatThrownBy(() -> ranks.run((comm, shard) -> comm.rank() == 2 ? new Object() : 1))
        .hasMessageContainingAll("rank 2", "cannot be serialized", "java.lang.Object");
    assertThatThrownBy(() -> ranks.run((comm, shard) -> spark.version() + this))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining("The function given to run");
  }

  @Test
  @Tag("slow")
  void aValuePastTwoGibIsRefused() {
    assertThatThrownBy(
            () ->
                OperatorBuilder.on(spark.range(1))
                    .withRanks(1)
                    .runForBytes(
                        List.of(),
                        (rank, shards) ->
                            RunOperator.rowsOf(
                                Collections.nCopies(129, new byte[ValuePiece.MAX_BYTES])
                                    .iterator())))
        .hasMessageContaining("limit of 2 GiB");
  }

  @Test
  void valuesThatTheDriverCannotHoldAreRefusedBeforeTheyAreFetched() {
    long size = Runtime.getRuntime().maxMemory() / 2 + 1;
    byte[] first = new ValuePiece(0, 128, size, ByteBuffer.allocate(0)).encode();
    RankValues values = new RankValues(Collections.singletonList(null), List.of(first));
    assertThatThrownBy(() -> SerializedValues.read(values))
        .hasMessageContainingAll("half of the driver's heap", "spark.driver.memory");
  }
}
