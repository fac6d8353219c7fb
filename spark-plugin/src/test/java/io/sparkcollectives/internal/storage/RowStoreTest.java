package io.sparkcollectives.internal.storage;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.internal.columnar.BatchCodec;
import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.columnar.RandomRows;
import io.sparkcollectives.internal.columnar.RowIterators;
import io.sparkcollectives.internal.memory.Arena;
import io.sparkcollectives.internal.memory.Device;
import io.sparkcollectives.internal.memory.HostDevice;
import io.sparkcollectives.internal.memory.NoCalls;
import java.io.BufferedInputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.lang.reflect.Proxy;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Base64;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.vectorized.OnHeapColumnVector;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RowStoreTest {
  private static final StructType SCHEMA = StructType.fromDDL("id bigint, text string");
  private static final StructType IDS = StructType.fromDDL("id bigint");
  private static final long HEAP_ROOM = 600_000;

  private final AtomicLong heapRoom = new AtomicLong(HEAP_ROOM);
  private final Arena arena = new Arena(new HostDevice(), new NoCalls());
  private final SpillFiles files = new EncodedFiles();
  @TempDir Path directory;

  /** Base64 stands for a cipher that changes both the bytes and their number. */
  private final class EncodedFiles extends SpillFiles {
    @Override
    public boolean reserveHeap(long bytes) {
      return heapRoom.getAndUpdate(room -> room >= bytes ? room - bytes : room) >= bytes;
    }

    @Override
    public void releaseHeap(long bytes) {
      heapRoom.addAndGet(bytes);
    }

    @Override
    protected File newFile() {
      return directory.resolve(UUID.randomUUID().toString()).toFile();
    }

    @Override
    protected OutputStream encrypting(OutputStream file) {
      return Base64.getEncoder().wrap(file);
    }

    @Override
    protected InputStream decrypting(InputStream file) {
      return Base64.getDecoder().wrap(new BufferedInputStream(file));
    }
  }

  @AfterEach
  void free() {
    files.close();
    arena.close();
  }

  /** Some rows are larger than a page. */
  private static List<UnsafeRow> rows(int count) {
    return RandomRows.unsafe(
        SCHEMA,
        LongStream.range(0, count)
            .mapToObj(i -> RowFactory.create(i, "secret".repeat(i % 1500 == 7 ? 60_000 : 50)))
            .toList());
  }

  private RowStore store(Iterator<? extends InternalRow> rows) {
    return RowStore.of(
        new RowStore.RankResources(arena, files, () -> {}), SCHEMA, InputBatch.ofRows(rows));
  }

  @Test
  void aRunOfRowsCountsTheZerosOfVectorsThatAreMadeDense() {
    StructType schema = new StructType().add("v", SQLDataTypes.VectorType());
    Row wide = RowFactory.create(Vectors.sparse(1000, new int[] {3}, new double[] {1}));
    List<UnsafeRow> rows = RandomRows.unsafe(schema, Collections.nCopies(5, wide));
    try (RowStore store =
        RowStore.of(
            new RowStore.RankResources(arena, files, () -> {}),
            schema,
            InputBatch.ofRows(rows.iterator()))) {
      assertThat(new RowBatchIterator(store, 20_000).next()).toIterable().hasSize(5);
      assertThat(new RowBatchIterator(store, 20_000, new int[] {0}).next()).toIterable().hasSize(2);
    }
  }

  @Test
  void rowsPastTheHeapsShareGoToOneEncryptedFile() throws IOException {
    List<UnsafeRow> rows = rows(5000);
    RowStore store = store(rows.iterator());

    File[] spilled = directory.toFile().listFiles();
    assertThat(spilled).hasSize(1);
    assertThat(Files.readString(spilled[0].toPath()).contains("secret")).isFalse();
    assertThat(heapRoom.get()).isBetween(0L, HEAP_ROOM / 2);
    for (int pass = 0; pass < 2; pass++) {
      assertThat(RandomRows.copies(SCHEMA, store.rows())).isEqualTo(rows);
    }
    assertThat(store.column(0).toLongArray()).isEqualTo(LongStream.range(0, 5000).toArray());

    store.close();
    store.close();
    assertThat(directory).isEmptyDirectory();
    assertThat(heapRoom).hasValue(HEAP_ROOM);
  }

  /** A scan's batches of 1,000 numbers each, in a vector that it uses again. */
  private static Iterator<InputBatch> batches(int count) {
    OnHeapColumnVector ids = new OnHeapColumnVector(1000, DataTypes.LongType);
    return RowIterators.numbered(
        count,
        batch -> {
          IntStream.range(0, 1000).forEach(i -> ids.putLong(i, batch * 1000L + i));
          return new BatchCodec(IDS).retain(new OnHeapColumnVector[] {ids}, 1000).next();
        });
  }

  @Test
  void batchesAreHeldWhileTheHeapHasRoomAndTheRestSpill() {
    AtomicLong checksLeft = new AtomicLong(Long.MAX_VALUE);
    Runnable checkAlive = () -> assertThat(checksLeft.decrementAndGet()).as("alive").isNotZero();
    RowStore store =
        RowStore.of(new RowStore.RankResources(arena, files, checkAlive), IDS, batches(100));
    long[] all = LongStream.range(0, 100_000).toArray();
    assertThat(heapRoom).hasValue(0);
    assertThat(store.rowCount()).isEqualTo(all.length);
    assertThat(store.column(0).toLongArray()).isEqualTo(all);

    checksLeft.set(40);
    assertThatThrownBy(() -> store.rows().forEachRemaining(row -> {}))
        .hasMessageContaining("alive");
    LongStream.Builder read = LongStream.builder();
    store.rows().forEachRemaining(row -> read.add(row.getLong(0)));
    assertThat(read.build().toArray()).isEqualTo(all);

    store.close();
    assertThat(directory).isEmptyDirectory();
    assertThat(heapRoom).hasValue(HEAP_ROOM);
  }

  @Test
  void theEndOfTheTaskFreesWhatNobodyClosed() {
    Iterator<UnsafeRow> unread = store(rows(5000).iterator()).rows();

    files.close();

    assertThat(directory).isEmptyDirectory();
    assertThat(heapRoom).hasValue(HEAP_ROOM);
    assertThatThrownBy(unread::next).hasMessageContaining("This shard is closed");
  }

  @Test
  void anInputThatFailsLeavesNothingBehind() {
    Stream<UnsafeRow> failure =
        Stream.generate(
            () -> {
              throw new IllegalStateException("bad input");
            });

    assertThatThrownBy(() -> store(Stream.concat(rows(5000).stream(), failure).iterator()))
        .hasMessage("bad input");
    assertThat(directory).isEmptyDirectory();
    assertThat(heapRoom).hasValue(HEAP_ROOM);
  }

  @Test
  void aDiskThatCannotBeWrittenNamesTheSetting() {
    directory = directory.resolve("missing");

    assertThatThrownBy(() -> store(rows(5000).iterator()))
        .isInstanceOf(UncheckedIOException.class)
        .hasMessageContaining("spark.local.dir");
  }

  @Test
  void aColumnOutlivesTheFailedStepThatFirstUsedIt() {
    RowStore store = store(rows(3).iterator());

    arena.beginGeneration();
    long address = store.column(0).address();
    arena.closeGeneration();

    assertThat(store.column(0).address()).isEqualTo(address);
    assertThat(store.column(0).toLongArray()).containsExactly(0, 1, 2);
  }

  /** On a device that is not the host, the later passes fill their windows more than once. */
  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void manyColumnsTakeFewPassesAndKeepTheirValues(boolean isHost) {
    int width = 48;
    int count = 100_000;
    StructType schema = new StructType();
    for (int i = 0; i < width; i++) {
      schema = schema.add("c" + i, i % 3 == 0 ? "int" : "bigint");
    }
    Iterator<InternalRow> rows =
        IntStream.range(0, count)
            .<InternalRow>mapToObj(
                row ->
                    new GenericInternalRow(
                        IntStream.range(0, width)
                            .mapToObj(
                                i -> i % 3 == 0 ? (Object) (row + i) : (Object) ((long) row * i))
                            .toArray()))
            .iterator();
    heapRoom.set(Long.MAX_VALUE);
    AtomicLong pagesRead = new AtomicLong();
    try (Arena device = new Arena(hostPosing(isHost), new NoCalls());
        RowStore store =
            RowStore.of(
                new RowStore.RankResources(device, files, pagesRead::incrementAndGet),
                schema,
                InputBatch.ofRows(rows))) {
      pagesRead.set(0);
      for (int i = 0; i < width; i++) {
        int column = i;
        boolean same =
            i % 3 == 0
                ? Arrays.equals(
                    store.column(i).toIntArray(), IntStream.range(i, count + i).toArray())
                : Arrays.equals(
                    store.column(i).toLongArray(),
                    LongStream.range(0, count).map(row -> row * column).toArray());
        assertThat(same).as("column " + i).isTrue();
      }
      // Of 1, 1, 3, 6, 12, 24 and 1 columns.
      long inAllPasses = pagesRead.getAndSet(0);
      store.batches().forEachRemaining(batch -> {});
      assertThat(inAllPasses).isPositive().isEqualTo(7 * pagesRead.get());
    }
  }

  private static Device hostPosing(boolean isHost) {
    HostDevice real = new HostDevice();
    return (Device)
        Proxy.newProxyInstance(
            Device.class.getClassLoader(),
            new Class<?>[] {Device.class},
            (proxy, method, args) ->
                method.getName().equals("isHost") ? isHost : method.invoke(real, args));
  }
}
