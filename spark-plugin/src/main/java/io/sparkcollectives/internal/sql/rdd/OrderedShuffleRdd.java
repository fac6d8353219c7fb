package io.sparkcollectives.internal.sql.rdd;

import io.sparkcollectives.internal.columnar.RowIterators;
import java.io.Serializable;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.Partition;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import scala.Product2;

/**
 * Some partitions of a shuffle, each with its batches in the order of the tasks that wrote them.
 * Spark's own reader takes them as they arrive, which differs from run to run.
 */
public final class OrderedShuffleRdd extends RDD<byte[]> {
  private static final long serialVersionUID = 1L;

  /** Each also holds a block of up to {@code spark.network.maxRemoteBlockSizeFetchToMem}. */
  private static final int MOST_READERS = 6;

  /** What the writers from {@code firstWriter} to before {@code endWriter} gave a partition. */
  public record Blocks(int partition, int firstWriter, int endWriter) implements Serializable {}

  private record ShufflePartition(int index, Blocks blocks) implements Partition {}

  private final transient List<Blocks> parts;

  public OrderedShuffleRdd(ShuffleDependency<?, ?, ?> shuffle, List<Blocks> parts) {
    super(shuffle.rdd().context(), ScalaSeqs.of(List.of(shuffle)), RowRdds.BYTES);
    this.parts = parts;
  }

  public OrderedShuffleRdd(ShuffleDependency<?, ?, ?> shuffle, int first, int count) {
    this(
        shuffle,
        IntStream.range(first, first + count)
            .mapToObj(partition -> new Blocks(partition, 0, shuffle.rdd().getNumPartitions()))
            .toList());
  }

  @Override
  public Partition[] getPartitions() {
    return IntStream.range(0, parts.size())
        .mapToObj(index -> new ShufflePartition(index, parts.get(index)))
        .toArray(Partition[]::new);
  }

  @Override
  public scala.collection.Iterator<byte[]> compute(Partition partition, TaskContext task) {
    Blocks blocks = ((ShufflePartition) partition).blocks();
    SparkConf conf = SparkEnv.get().conf();
    int cores = conf.getInt("spark.executor.cores", Runtime.getRuntime().availableProcessors());
    // A rank with a GPU is alone on many cores, and decompressing takes most of its time.
    int share = task.resourcesJMap().containsKey("gpu") ? cores : conf.getInt("spark.task.cpus", 1);
    int readers = Math.max(2, Math.min(share, MOST_READERS));
    Deque<ReadAhead> reading = new ArrayDeque<>();
    return ScalaSeqs.toScala(
        RowIterators.flatMap(
            IntStream.range(blocks.firstWriter(), blocks.endWriter()).iterator(),
            writer -> {
              while (reading.size() < Math.min(readers, blocks.endWriter() - writer)) {
                var records = fetch(writer + reading.size(), blocks.partition(), task);
                reading.add(new ReadAhead(RowIterators.map(records, Shuffles::bytesOf), task));
              }
              return reading.remove();
            }));
  }

  private Iterator<Product2<Object, InternalRow>> fetch(int writer, int key, TaskContext task) {
    var shuffle = (ShuffleDependency<?, ?, ?>) dependencies().head();
    return ScalaSeqs.toJava(
        SparkEnv.get()
            .shuffleManager()
            .<Object, InternalRow>getReader(
                shuffle.shuffleHandle(),
                writer,
                writer + 1,
                key,
                key + 1,
                task,
                task.taskMetrics().createTempShuffleReadMetrics())
            .read());
  }
}
