package io.sparkcollectives.internal.sql.rdd;

import io.sparkcollectives.internal.columnar.RoutedBatch;
import io.sparkcollectives.internal.columnar.RowIterators;
import java.io.Serializable;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.apache.spark.ContextCleaner;
import org.apache.spark.Dependency;
import org.apache.spark.HashPartitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.rdd.RDD;
import org.apache.spark.rdd.ShuffledRDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.UnsafeRowSerializer;
import org.apache.spark.unsafe.Platform;
import scala.Function1;
import scala.Option;
import scala.Product2;
import scala.Tuple2;
import scala.reflect.ClassTag;
import scala.reflect.ClassTag$;

/**
 * The shuffles into and out of a barrier stage. Each record is an encoded batch, which passes as
 * the bytes of an {@link UnsafeRow}, so that every shuffle manager takes its quickest path.
 *
 * <p>They are not SQL's exchanges. Adaptive execution would merge the partitions of those, and from
 * Spark 4.2 they retry by checksum, which may run some of a barrier stage's tasks without the rest.
 */
public final class Shuffles {
  private static final ClassTag<Integer> KEY = ClassTag$.MODULE$.apply(Integer.class);

  private Shuffles() {}

  /**
   * Hands a barrier stage's output over to ordinary tasks. That lets Spark retry the stage, which
   * it does not for a job's last, and lets a query read any of its partitions alone.
   */
  public static RDD<byte[]> handOver(RDD<byte[]> batches, int partitions) {
    RDD<RoutedBatch> routed =
        RowRdds.mapPartitionsWithIndex(
            batches,
            (rank, own) -> RowIterators.map(own, each -> new RoutedBatch(rank % partitions, each)));
    return shuffle(routed, partitions)
        .map(
            (Function1<Tuple2<Integer, InternalRow>, byte[]> & Serializable) Shuffles::bytesOf,
            RowRdds.BYTES);
  }

  /** Returns a shuffle whose partitions {@link OrderedShuffleRdd} reads. */
  public static ShuffleDependency<?, ?, ?> dependency(RDD<RoutedBatch> batches, int targets) {
    // Its own constructor differs between releases of Spark.
    return dependencyOf(shuffle(batches, targets));
  }

  /** Returns the nearest shuffle in a lineage that has one and no branch before it. */
  public static ShuffleDependency<?, ?, ?> dependencyOf(RDD<?> shuffled) {
    Dependency<?> parent = shuffled.dependencies().head();
    return parent instanceof ShuffleDependency<?, ?, ?> shuffle
        ? shuffle
        : dependencyOf(parent.rdd());
  }

  /** Returns the shuffles on the way from some RDDs to one made of them, the last one first. */
  public static List<ShuffleDependency<?, ?, ?>> between(List<? extends RDD<?>> from, RDD<?> to) {
    if (from.contains(to)) {
      return List.of();
    }
    Set<ShuffleDependency<?, ?, ?>> found = new LinkedHashSet<>();
    for (Dependency<?> parent : ScalaSeqs.toJava(to.dependencies())) {
      if (parent instanceof ShuffleDependency<?, ?, ?> shuffle) {
        found.add(shuffle);
      }
      found.addAll(between(from, parent.rdd()));
    }
    return List.copyOf(found);
  }

  /** Has the executors delete a shuffle's files. No job that uses it may still be running. */
  public static void delete(ShuffleDependency<?, ?, ?> shuffle) {
    Option<ContextCleaner> cleaner = shuffle.rdd().context().cleaner();
    if (cleaner.isDefined()) {
      cleaner.get().doCleanupShuffle(shuffle.shuffleId(), /* blocking= */ false);
    }
  }

  private static ShuffledRDD<Integer, InternalRow, InternalRow> shuffle(
      RDD<RoutedBatch> batches, int targets) {
    RDD<Tuple2<Integer, InternalRow>> records =
        RowRdds.mapPartitions(batches, part -> RowIterators.map(part, Shuffles::recordOf));
    return new ShuffledRDD<>(records, new HashPartitioner(targets), KEY, RowRdds.TAG, RowRdds.TAG)
        .setSerializer(new UnsafeRowSerializer(0, null));
  }

  private static Tuple2<Integer, InternalRow> recordOf(RoutedBatch batch) {
    UnsafeRow carrier = new UnsafeRow(0);
    carrier.pointTo(batch.bytes(), batch.bytes().length);
    return new Tuple2<>(batch.target(), carrier);
  }

  /** Returns a copy, as the reader uses its memory again. */
  static byte[] bytesOf(Product2<?, InternalRow> shuffled) {
    UnsafeRow carrier = (UnsafeRow) shuffled._2();
    byte[] bytes = new byte[carrier.getSizeInBytes()];
    carrier.writeToMemory(bytes, Platform.BYTE_ARRAY_OFFSET);
    return bytes;
  }
}
