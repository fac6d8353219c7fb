package io.sparkcollectives.internal.checkpoint;

import io.sparkcollectives.internal.rpc.DriverService;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.apache.spark.SparkEnv;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.buffer.NioManagedBuffer;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.storage.BlockData;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManager;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.RDDBlockId;
import org.apache.spark.storage.StorageLevel;
import scala.Option;
import scala.collection.JavaConverters;
import scala.concurrent.Future;
import scala.reflect.ClassTag;

/**
 * One rank's pieces of one checkpoint, on the disks of Spark's block managers. They pass for an
 * RDD's blocks, so Spark keeps their executors, copies them anew after a loss, and encrypts them.
 */
record RankBlocks(int id, int rank, int ranks) {
  private static final StorageLevel LEVEL = StorageLevel.DISK_ONLY();

  private static BlockManager manager() {
    return SparkEnv.get().blockManager();
  }

  private BlockId block(int piece) {
    return new RDDBlockId(id, piece * ranks + rank);
  }

  /** An executor that is being decommissioned refuses. */
  void put(int piece, byte[] bytes) throws IOException {
    ManagedBuffer data = new NioManagedBuffer(ByteBuffer.wrap(bytes));
    if (!(Boolean)
        ScalaDefaults.call(manager(), "putBlockData", block(piece), data, LEVEL, ClassTag.Any())) {
      throw new IOException("Spark did not store " + block(piece));
    }
  }

  /** Returns a piece from this executor's disk. */
  Optional<byte[]> get(int piece) throws IOException {
    Option<BlockData> found = manager().getLocalBytes(block(piece));
    if (found.isEmpty()) {
      return Optional.empty();
    }
    try (InputStream in = found.get().toInputStream()) {
      byte[] bytes = new byte[(int) found.get().size()];
      new DataInputStream(in).readFully(bytes);
      return Optional.of(bytes);
    } finally {
      manager().releaseLockAndDispose(block(piece), found.get(), Option.empty());
    }
  }

  /** Returns the other block managers that hold a piece. */
  @SuppressWarnings("deprecation") // JavaConverters is what Scala 2.12 and 2.13 share.
  List<BlockManagerId> holders(int piece) {
    return JavaConverters.seqAsJavaList(manager().master().getLocations(block(piece))).stream()
        .filter(holder -> !holder.equals(manager().blockManagerId()))
        .toList();
  }

  byte[] fetch(int piece, BlockManagerId from) throws IOException {
    ManagedBuffer data =
        manager()
            .blockTransferService()
            .fetchBlockSync(from.host(), from.port(), from.executorId(), block(piece).name(), null);
    return JavaUtils.bufferToArray(data.nioByteBuffer());
  }

  CompletableFuture<?> send(int piece, byte[] bytes, BlockManagerId to) throws IOException {
    ManagedBuffer data = new NioManagedBuffer(ByteBuffer.wrap(bytes));
    return DriverService.toJava(
        (Future<?>)
            ScalaDefaults.call(
                manager().blockTransferService(),
                "uploadBlock",
                to.host(),
                to.port(),
                to.executorId(),
                block(piece),
                data,
                LEVEL,
                ClassTag.Any()));
  }
}
