package io.sparkcollectives.internal.python;

import io.sparkcollectives.api.RankLostException;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.Arrays;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * The connection to a Python worker. A frame is two 32-bit lengths, that many 64-bit words, and
 * that many bytes, all little-endian.
 *
 * <p>To the failure protocol, a rank that waits here is running its own code: it is late after the
 * timeout, and its thread is interrupted when the group fails. Both an interrupt and the loss of
 * the worker throw {@link RankLostException}.
 */
public final class WorkerConnection implements AutoCloseable {
  private static final int HEADER_BYTES = 2 * Integer.BYTES;
  private static final int MAX_FRAME_BYTES = 64 << 20;
  private static final long TICK_MILLIS = 100;

  /** In a loop of calls the next request comes sooner than a sleeping thread would wake. */
  private static final long SPIN_NANOS = TimeUnit.MICROSECONDS.toNanos(100);

  private final SocketChannel channel;
  private final Selector selector;
  private final SelectionKey key;
  private ByteBuffer incoming = frame(4096);
  private ByteBuffer outgoing = frame(4096);
  private volatile @Nullable RankLostException loss;

  public WorkerConnection(SocketChannel channel) throws IOException {
    this.channel = channel;
    this.selector = Selector.open();
    this.key = channel.register(selector, SelectionKey.OP_READ);
  }

  private static ByteBuffer frame(int bytes) {
    return ByteBuffer.allocateDirect(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }

  public WorkerMessage read() {
    return read(() -> {});
  }

  /** Runs {@code whileWaiting} about every 100 ms in which nothing comes. */
  public WorkerMessage read(Runnable whileWaiting) {
    fill(HEADER_BYTES, whileWaiting);
    long size =
        HEADER_BYTES
            + Integer.toUnsignedLong(incoming.getInt(0)) * Long.BYTES
            + Integer.toUnsignedLong(incoming.getInt(Integer.BYTES));
    if (size > MAX_FRAME_BYTES) {
      throw lose("It sent a request of " + size + " bytes.", null);
    }
    fill((int) size, whileWaiting);
    incoming.flip();
    long[] words = new long[incoming.getInt()];
    byte[] data = new byte[incoming.getInt()];
    Arrays.setAll(words, unused -> incoming.getLong());
    incoming.get(data).compact();
    return new WorkerMessage(words, data);
  }

  private void fill(int bytes, Runnable whileWaiting) {
    if (bytes > incoming.capacity()) {
      incoming = frame(bytes).put(incoming.flip());
    }
    try {
      long began = System.nanoTime();
      while (incoming.position() < bytes) {
        checkAlive();
        int read = channel.read(incoming);
        if (read < 0) {
          throw new EOFException();
        } else if (read == 0 && System.nanoTime() - began < SPIN_NANOS) {
          letOthersRun();
        } else if (read == 0) {
          await(SelectionKey.OP_READ);
          whileWaiting.run();
        }
      }
    } catch (IOException e) {
      throw disconnected(e);
    }
  }

  /** The worker may be waiting for this very core. */
  @SuppressWarnings("ThreadPriorityCheck")
  private static void letOthersRun() {
    Thread.yield();
  }

  public void write(WorkerMessage message) {
    int size = HEADER_BYTES + message.words().length * Long.BYTES + message.data().length;
    outgoing = size > outgoing.capacity() ? frame(size) : outgoing.clear();
    outgoing.putInt(message.words().length).putInt(message.data().length);
    for (long word : message.words()) {
      outgoing.putLong(word);
    }
    outgoing.put(message.data()).flip();
    try {
      while (channel.write(outgoing) == 0 || outgoing.hasRemaining()) {
        checkAlive();
        await(SelectionKey.OP_WRITE);
      }
    } catch (IOException e) {
      throw disconnected(e);
    }
  }

  private void await(int operation) throws IOException {
    try {
      key.interestOps(operation);
      selector.select(unused -> {}, TICK_MILLIS);
    } catch (CancelledKeyException | ClosedSelectorException e) {
      throw new IOException("Another thread has closed the connection.", e);
    }
  }

  private void checkAlive() {
    RankLostException known = loss;
    if (known != null) {
      throw known;
    }
    if (Thread.currentThread().isInterrupted()) {
      throw new RankLostException("Its thread was interrupted.", null);
    }
  }

  RankLostException disconnected(@Nullable Throwable cause) {
    return lose(
        "If it was killed for its memory, raise spark.executor.memoryOverhead. If it crashed, see"
            + " the executor's standard error.",
        cause);
  }

  /** Makes every later wait throw. Any thread may call it. */
  private RankLostException lose(String advice, @Nullable Throwable cause) {
    RankLostException error = new RankLostException("Its Python worker was lost. " + advice, cause);
    loss = error;
    return error;
  }

  @Override
  public void close() throws IOException {
    try (channel) {
      selector.close();
    }
  }
}
