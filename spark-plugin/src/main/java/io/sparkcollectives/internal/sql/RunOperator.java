package io.sparkcollectives.internal.sql;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.columnar.BatchCodec;
import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.columnar.RoutedBatch;
import io.sparkcollectives.internal.columnar.RowIterators;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.shard.RankShard;
import io.sparkcollectives.internal.sql.rdd.OrderedShuffleRdd;
import io.sparkcollectives.internal.sql.rdd.RowRdds;
import io.sparkcollectives.internal.sql.rdd.Shuffles;
import java.nio.ByteBuffer;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * Runs a user's code on each rank, and leaves each rank's value in a shuffle, a partition for each
 * {@link ValuePiece}. Its result is each rank's piece 0, and {@link RankValues} fetches the rest.
 */
final class RunOperator extends ShardLoadingOperator {
  private static final long serialVersionUID = 1L;

  /** What the first pieces of all ranks may hold together, since one task fetches them all. */
  private static final int SMALL_VALUES_BYTES = 8 << 20;

  private final ShardBody body;
  private transient volatile @Nullable List<ShuffleDependency<?, ?, ?>> shuffles;

  /** The body's rows are the serialized value: one binary of up to a piece's size in each. */
  RunOperator(List<StructType> inputSchemas, ShardBody body) {
    super("run", List.of(), inputSchemas, RankValues.PIECES);
    this.body = body;
  }

  @Override
  double estimateBytes(double inputBytes, int ranks) {
    return SMALL_VALUES_BYTES;
  }

  @Override
  boolean runsFunction() {
    return true;
  }

  @Override
  boolean lendsGpu() {
    return body instanceof ShardBody.LendingGpu;
  }

  @Override
  int partitions(int ranks) {
    return 1;
  }

  /** Returns the values' shuffle and then those that fed the ranks, once the plan has run. */
  List<ShuffleDependency<?, ?, ?>> shuffles() {
    return requireNonNull(shuffles);
  }

  @Override
  RDD<InternalRow> execute(List<SparkPlan> children, CollectiveStage stage) {
    List<RDD<InputBatch>> inputs = read(children, stage);
    RDD<RoutedBatch> pieces =
        stage.run(
            place(inputs, stage),
            (rank, own) -> piecesOf(rank, load(rank, own)),
            RoutedBatch.class);
    ShuffleDependency<?, ?, ?> written = Shuffles.dependency(pieces, ValuePiece.MAX_COUNT + 1);
    RDD<byte[]> firstPieces = new OrderedShuffleRdd(written, 0, 1);
    shuffles = Shuffles.between(inputs, firstPieces);
    return RowRdds.mapPartitions(
        firstPieces,
        firsts -> RowIterators.flatMap(rowsOf(firsts), new BatchCodec(RankValues.PIECES)::rows));
  }

  /** Returns a row of one binary for each array. */
  static Iterator<InputBatch> rowsOf(Iterator<byte[]> arrays) {
    return InputBatch.ofRows(
        RowIterators.map(arrays, bytes -> new GenericInternalRow(new Object[] {bytes})));
  }

  private Iterator<RoutedBatch> piecesOf(RankContext rank, List<RankShard> shards)
      throws Exception {
    Iterator<byte[]> parts =
        RowIterators.map(InputBatch.rowsOf(body.run(rank, shards)), row -> row.getBinary(0));
    long run = ValuePiece.runOf(TaskContext.get());
    int smallBytes = SMALL_VALUES_BYTES / rank.communicator().size();
    return new Iterator<>() {
      private int count;
      private long bytes;
      private boolean ended;

      @Override
      public boolean hasNext() {
        return !ended;
      }

      @Override
      public RoutedBatch next() {
        if (ended) {
          throw new NoSuchElementException();
        }
        byte[] part = parts.hasNext() ? parts.next() : new byte[0];
        bytes += part.length;
        ended = (part.length == 0 || (count == 0 && bytes <= smallBytes)) && !parts.hasNext();
        if (ended) {
          return new RoutedBatch(
              0, new ValuePiece(run, count, bytes, ByteBuffer.wrap(part)).encode());
        }
        ValuePiece.checkCount(++count);
        return new RoutedBatch(count, new ValuePiece(run, 0, 0, ByteBuffer.wrap(part)).encode());
      }
    };
  }
}
