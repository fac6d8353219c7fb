package io.sparkcollectives.internal.storage;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.columnar.BatchCodec;
import io.sparkcollectives.internal.columnar.DeviceBatch;
import io.sparkcollectives.internal.columnar.RetainedBatch;
import io.sparkcollectives.internal.columnar.RowIterators;
import java.io.DataInputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** Batches that are written once and read often: on the heap while it has room, or in one file. */
final class SpillableBatches implements AutoCloseable {
  /** A batch in memory, or else its place in the file. */
  private record StoredBatch(@Nullable RetainedBatch batch, long offset, int size) {}

  private final SpillFiles files;
  private final StructType schema;
  private final BatchCodec writer;
  private final List<StoredBatch> entries = new ArrayList<>();
  private @Nullable File file;
  private long heapBytes;
  private long bytes;
  private long rowCount;
  private volatile boolean closed;

  SpillableBatches(SpillFiles files, StructType schema) {
    this.files = files;
    this.schema = schema;
    this.writer = new BatchCodec(schema);
    files.opened(this);
  }

  void add(RetainedBatch batch) {
    if (batch.rowCount() == 0) {
      return;
    }
    long size = batch.heapBytes();
    if (batch instanceof DeviceBatch onDevice) {
      onDevice.keep();
      entries.add(new StoredBatch(batch, 0, 0));
    } else if (files.reserveHeap(size)) {
      heapBytes += size;
      entries.add(new StoredBatch(batch, 0, 0));
    } else {
      writer.encode(batch).forEachRemaining(piece -> entries.add(spill(piece)));
    }
    bytes += batch.bytes();
    rowCount += batch.rowCount();
  }

  /** Each piece is a stream of its own, so that no reader has to keep the file open. */
  private StoredBatch spill(byte[] piece) {
    try {
      if (file == null) {
        file = files.newFile();
      }
      long offset = file.length();
      try (OutputStream plain = new FileOutputStream(file, true);
          OutputStream out = files.encrypting(plain)) {
        out.write(piece);
      }
      return new StoredBatch(null, offset, piece.length);
    } catch (IOException e) {
      throw new UncheckedIOException(
          "Cannot spill a rank's rows to %s. Give spark.local.dir more room, or use more ranks."
              .formatted(file),
          e);
    }
  }

  long rowCount() {
    return rowCount;
  }

  long bytes() {
    return bytes;
  }

  /** Returns the batches from one on. {@code beforeEach} runs before one is read. */
  Iterator<RetainedBatch> read(int first, Runnable beforeEach) {
    checkOpen();
    BatchCodec codec = new BatchCodec(schema);
    return RowIterators.numbered(
        entries.size() - first,
        index -> {
          checkOpen();
          beforeEach.run();
          StoredBatch entry = entries.get(first + index);
          return entry.batch() != null ? entry.batch() : codec.decode(readBack(entry));
        });
  }

  private byte[] readBack(StoredBatch entry) {
    try (FileInputStream plain = new FileInputStream(requireNonNull(file))) {
      plain.getChannel().position(entry.offset());
      byte[] piece = new byte[entry.size()];
      try (DataInputStream in = new DataInputStream(files.decrypting(plain))) {
        in.readFully(piece);
      }
      return piece;
    } catch (IOException e) {
      throw new UncheckedIOException("Cannot read a rank's spilled rows from " + file + ".", e);
    }
  }

  void checkOpen() {
    if (closed) {
      throw new IllegalStateException(
          "This shard is closed. A shard is also closed when its rank ends, and a batch when the"
              + " next is taken.");
    }
  }

  @Override
  public synchronized void close() {
    if (closed) {
      return;
    }
    closed = true;
    for (StoredBatch entry : entries) {
      if (entry.batch() instanceof DeviceBatch onDevice) {
        onDevice.close();
      }
    }
    entries.clear();
    files.releaseHeap(heapBytes);
    files.closed(this);
    if (file != null && !file.delete() && file.exists()) {
      LoggerFactory.getLogger(SpillableBatches.class)
          .warn("Cannot delete the spill file {}.", file);
    }
  }
}
