package io.sparkcollectives.internal.transport.cpu;

import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.internal.memory.HostMemory;
import io.sparkcollectives.internal.memory.SharedMemoryFile;
import io.sparkcollectives.internal.memory.SharedRegion;
import io.sparkcollectives.internal.transport.Operation;
import io.sparkcollectives.internal.transport.Transport;
import java.io.IOException;
import java.net.InetAddress;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Runs transfers over TCP, and within a host through shared memory. It has no thread: whoever polls
 * it does the work.
 */
public final class CpuTransport implements Transport {
  /** A reply through shared memory often comes sooner than a system call would return. */
  private static final long SPIN_NANOS = TimeUnit.MICROSECONDS.toNanos(2);

  /** A reply often comes sooner than a thread could be put to sleep and woken. */
  private static final long YIELD_NANOS = TimeUnit.MICROSECONDS.toNanos(50);

  /** A peer that reads in place shows no progress until it is done, and is worth a longer wait. */
  private static final long YIELD_IN_MEMORY_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

  /** How often new connections are served while data keeps moving on the old ones. */
  private static final long ACCEPT_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

  private final ScratchMemory scratchMemory = new ScratchMemory();
  private final ConnectionMesh mesh;
  private @Nullable Iterator<Operation> transfer;

  /** The current operation: collectives run one after another, and exchanges beside them. */
  private final Deque<RunningOperation> collectives = new ArrayDeque<>();

  private final List<RunningOperation> exchanges = new ArrayList<>();
  private long finished;
  private long bytesMoved;
  private long lastMoved;
  private long lastAwaited = System.nanoTime();
  private volatile boolean aborted;

  /**
   * Listens on a free port of {@code address}. With {@code sharesMemory}, the ranks of this host
   * read what is in {@code region} in place. Without it, it uses only TCP.
   */
  public CpuTransport(
      InetAddress address, int rank, int size, boolean sharesMemory, SharedRegion region) {
    try {
      mesh = new ConnectionMesh(address, rank, size, sharesMemory, region, scratchMemory);
    } catch (IOException e) {
      throw new TransportException(
          "Cannot listen on %s: %s. Set spark.collectives.networkInterface to one of this host's."
              .formatted(address.getHostAddress(), e.getMessage()),
          e);
    }
  }

  /** Returns the free shared memory with which so many ranks of one host get all that they ask. */
  public static long sharedBytesFor(long ranks) {
    long files = Math.min(ranks * (ranks - 1) / 2, ranks * ConnectionMesh.MAX_OFFERS);
    return SharedMemoryFile.RESERVE_BYTES + files * SharedMemoryChannel.FILE_BYTES;
  }

  /** Returns how much this rank has read straight from other ranks' buffers. */
  synchronized long bytesReadInPlace() {
    return mesh.bytesReadInPlace();
  }

  @Override
  public byte[] bootstrapInfo() {
    return mesh.bootstrapInfo();
  }

  @Override
  public synchronized boolean canStart() {
    return transfer == null;
  }

  @Override
  public synchronized void start(List<Operation> operations) {
    checkNotAborted();
    transfer = operations.iterator();
    lastMoved = System.nanoTime();
  }

  @Override
  @SuppressWarnings("ThreadPriorityCheck") // Yielding affects only the speed.
  public synchronized Progress poll(long maxWaitNanos) {
    checkNotAborted();
    long began = System.nanoTime();
    advance();
    while (transfer != null) {
      long moved = mesh.pump();
      bytesMoved += moved;
      advance();
      long now = System.nanoTime();
      long left = maxWaitNanos - (now - began);
      if (moved > 0) {
        lastMoved = now;
      }
      long idle = now - lastMoved;
      boolean inMemory = moved == 0 && mesh.isBusyOnlyInMemory();
      if (idle >= (inMemory ? YIELD_IN_MEMORY_NANOS : YIELD_NANOS)) {
        await(left);
      } else if (now - lastAwaited >= ACCEPT_NANOS || (moved == 0 && left <= 0)) {
        await(0);
      } else if (inMemory && idle < SPIN_NANOS) {
        Thread.onSpinWait();
      } else if (moved == 0) {
        Thread.yield();
      }
      checkNotAborted();
      if (left <= 0) {
        break;
      }
    }
    return new Progress(finished, true, bytesMoved);
  }

  private void await(long maxWaitNanos) {
    mesh.await(Math.max(0, maxWaitNanos));
    lastAwaited = System.nanoTime();
  }

  private void checkNotAborted() {
    if (aborted) {
      throw new TransportException("The connections were aborted.");
    }
  }

  /** Starts whatever is next, until something has to travel. */
  private void advance() {
    while (transfer != null) {
      exchanges.removeIf(exchange -> exchange.advance(mesh));
      while (!collectives.isEmpty() && collectives.element().advance(mesh)) {
        collectives.remove();
      }
      if (!exchanges.isEmpty() || !collectives.isEmpty()) {
        return;
      }
      if (transfer.hasNext()) {
        begin(transfer.next());
      } else {
        transfer = null;
        finished++;
      }
    }
  }

  private void begin(Operation operation) {
    if (operation instanceof Operation.Connect connect) {
      mesh.introduce(connect.bootstrapInfos());
    } else if (operation instanceof Operation.Copy copy) {
      HostMemory.copy(copy.from(), copy.to(), copy.length());
    } else if (operation instanceof Operation.Fused fused) {
      fused.operations().forEach(this::begin);
    } else if (operation instanceof Operation.Exchange exchange) {
      exchanges.add(RunningOperation.ofExchange(exchange));
    } else if (!(operation instanceof Operation.Split)) {
      collectives.add(
          RunningOperation.ofCollective(
              operation, scratchMemory.kernels(), scratchMemory::scratch, mesh));
    }
  }

  @Override
  public void abort() {
    aborted = true;
    mesh.wake();
    synchronized (this) {
      mesh.close();
      scratchMemory.close();
    }
  }
}
