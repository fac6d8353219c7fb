package io.sparkcollectives.internal.sql;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.internal.columnar.BatchCodec;
import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.columnar.RoutedBatch;
import io.sparkcollectives.internal.columnar.RowIterators;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.executor.RankInput;
import io.sparkcollectives.internal.reduce.TaskReducer;
import io.sparkcollectives.internal.shard.AllReduceRows;
import io.sparkcollectives.internal.sql.rdd.OrderedShuffleRdd;
import io.sparkcollectives.internal.sql.rdd.RowRdds;
import io.sparkcollectives.internal.sql.rdd.Shuffles;
import java.io.Serializable;
import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkEnv;
import org.apache.spark.rdd.RDD;
import org.apache.spark.shuffle.FetchFailedException;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.XXH64;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.unsafe.Platform;

/**
 * {@code withAllReduce} of rows that must be shuffled anyway. The tasks that write them reduce them
 * too, the ranks combine only those partial results, and the rows are read from that one shuffle.
 *
 * <p>The shuffle has a partition of rows for each rank, then one of partial results for each, and a
 * last one with the digests of those. A writer's rows also end with its digest. Spark computes lost
 * rows again, and a random input then gives others than the ranks have seen, so a reader compares
 * the digests before its first row and after its last.
 */
record RowsBesideRanks(AllReduceRows reducer, StructType schema, int ranks, StageMetrics metrics)
    implements Serializable {
  /** Returns a partition for each rank, with a batch of the results and then those of its rows. */
  RDD<byte[]> run(RDD<InputBatch> input, CollectiveStage stage) {
    RDD<RoutedBatch> routed = RowDistribution.route(input, schema, ranks, false, metrics);
    ShuffleDependency<?, ?, ?> shuffle =
        Shuffles.dependency(
            RowRdds.mapPartitionsWithIndex(routed, this::withPartial), 2 * ranks + 1);

    RDD<InputBatch> partials =
        RowDistribution.decoded(
            new OrderedShuffleRdd(shuffle, ranks, ranks), reducer.partialSchema());
    RDD<byte[]> results =
        stage.runForBatches(List.of(partials), (rank, own) -> combine(rank, own.get(0)));
    int handOver = Shuffles.dependencyOf(results).shuffleId();

    var digests = new OrderedShuffleRdd.Blocks(2 * ranks, 0, input.getNumPartitions());
    RDD<byte[]> rows = new OrderedShuffleRdd(shuffle, 0, ranks);
    RDD<byte[]> written = new OrderedShuffleRdd(shuffle, Collections.nCopies(ranks, digests));
    return results
        .toJavaRDD()
        .zipPartitions(written.toJavaRDD(), (own, all) -> checkedBefore(own, all, handOver))
        .zipPartitions(rows.toJavaRDD(), (own, all) -> checkedAfter(own, all, handOver))
        .rdd();
  }

  private Iterator<RoutedBatch> withPartial(int partition, Iterator<RoutedBatch> rows) {
    TaskReducer totals = reducer.onHost();
    BatchCodec codec = new BatchCodec(schema);
    Iterator<RoutedBatch> reducing =
        RowIterators.map(
            rows,
            batch -> {
              metrics.outputRows().add((long) BatchCodec.rowCount(batch.bytes()));
              totals.add(codec.decode(batch.bytes()), () -> {});
              return batch;
            });
    Iterator<byte[]> partial =
        RowIterators.flatMap(
            List.of(totals).iterator(),
            done -> encoded(done.finish().partial().stream().iterator(), reducer.partialSchema()));
    return RowIterators.concat(
        reducing,
        RowIterators.flatMap(partial, page -> withDigests(page, ranks + partition % ranks)));
  }

  private Iterator<RoutedBatch> withDigests(byte[] partial, int target) {
    byte[] digest = bytesOf(digestOf(partial));
    Stream<RoutedBatch> digests =
        IntStream.concat(IntStream.range(0, ranks), IntStream.of(2 * ranks))
            .mapToObj(each -> new RoutedBatch(each, digest));
    return Stream.concat(Stream.of(new RoutedBatch(target, partial)), digests).iterator();
  }

  /** Returns the sum of all partial results' digests, and then the results. */
  private Iterator<byte[]> combine(RankContext rank, RankInput<InputBatch> partials) {
    BatchCodec codec = new BatchCodec(reducer.partialSchema());
    long[] digests = {0};
    InternalRow results =
        reducer.run(
            rank,
            () ->
                RowIterators.map(
                    RankInputs.open(partials),
                    batch -> {
                      codec.encode(batch).forEachRemaining(page -> digests[0] += digestOf(page));
                      return batch;
                    }),
            true);
    Communicator comm = rank.communicator();
    long all =
        comm.withRecovery(
            () -> {
              long[] sum = digests.clone();
              comm.allReduce(sum, ReduceOp.SUM);
              return sum[0];
            });
    return RowIterators.concat(
        List.of(bytesOf(all)).iterator(),
        encoded(List.of(results).iterator(), reducer.resultSchema()));
  }

  private static Iterator<byte[]> checkedBefore(
      Iterator<byte[]> results, Iterator<byte[]> digests, int handOver) {
    byte[] reduced = results.next();
    long[] difference = {numberIn(reduced)};
    digests.forEachRemaining(digest -> difference[0] -= numberIn(digest));
    requireSame(difference[0], handOver);
    return List.of(reduced, results.next()).iterator();
  }

  /** Leaves out the digests, which are shorter than any batch. */
  private static Iterator<byte[]> checkedAfter(
      Iterator<byte[]> results, Iterator<byte[]> rows, int handOver) {
    long[] difference = {numberIn(results.next())};
    return RowIterators.flatMap(
        RowIterators.concat(results, rows),
        record -> {
          boolean isDigest = record.length == Long.BYTES;
          difference[0] -= isDigest ? numberIn(record) : 0;
          if (!rows.hasNext()) {
            requireSame(difference[0], handOver);
          }
          return isDigest ? Collections.emptyIterator() : List.of(record).iterator();
        });
  }

  /** Reporting rank 0's output as lost has all ranks run again. */
  private static void requireSame(long difference, int handOver) {
    if (difference != 0) {
      BlockManagerId writer =
          SparkEnv.get().mapOutputTracker().getMapSizesByExecutorId(handOver, 0).next()._1();
      Platform.throwException(
          new FetchFailedException(
              writer, handOver, -1L, 0, 0, "The input of withAllReduce has changed.", null));
    }
  }

  private static long numberIn(byte[] digest) {
    return ByteBuffer.wrap(digest).getLong();
  }

  private static Iterator<byte[]> encoded(Iterator<InternalRow> rows, StructType schema) {
    return new BatchCodec(schema).encode(new InputBatch.RowStream(rows));
  }

  private static long digestOf(byte[] page) {
    return XXH64.hashUnsafeBytes(page, Platform.BYTE_ARRAY_OFFSET, page.length, 0);
  }

  private static byte[] bytesOf(long digest) {
    return ByteBuffer.allocate(Long.BYTES).putLong(digest).array();
  }
}
