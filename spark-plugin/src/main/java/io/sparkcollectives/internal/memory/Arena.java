package io.sparkcollectives.internal.memory;

import io.sparkcollectives.api.ElementType;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** All the native memory of one rank. Closing it frees whatever is still open. */
public final class Arena implements AutoCloseable {
  /** Far past any machine, and far from overflow. */
  public static final long MAX_BYTES = 1L << 48;

  /** Marks a block that no failed step takes with it. */
  private static final long KEPT = -1;

  private final Device device;
  private final Synchronizer ordering;
  private final MemoryPool memory;
  private final MemoryPool staging;
  private final Map<Allocation, Long> generationOfOpen = new HashMap<>();
  private long generation;
  private boolean closed;

  public Arena(Device device, Synchronizer ordering) {
    this.device = device;
    this.ordering = ordering;
    this.memory = new MemoryPool(device.memory(), ordering);
    this.staging = device.isHost() ? memory : new MemoryPool(device.staging(), ordering);
  }

  public Device device() {
    return device;
  }

  /** Waits for the rank's calls and kernels, after which a copy waits for no other rank. */
  public void awaitIdle() {
    ordering.awaitCalls();
    ordering.awaitStream();
  }

  Synchronizer ordering() {
    return ordering;
  }

  /** Returns uninitialized memory on the device. */
  public NativeBuffer allocate(ElementType type, long count) {
    return allocate(memory, device.isHost(), type, count);
  }

  /** Returns a buffer for the user, which is likely to travel, and so is shared if it can be. */
  public NativeBuffer allocateZeroed(ElementType type, long count) {
    long bytes = bytesOf(type, count);
    NativeBuffer buffer =
        device
            .sharedRegion()
            .flatMap(region -> region.allocate(bytes))
            .map(block -> new NativeBuffer(this, track(block, false), true, type, count))
            .orElseGet(() -> allocate(type, count));
    device.zero(buffer.address(), buffer.bytes());
    return buffer;
  }

  /** Returns uninitialized host memory that the device can copy to and from. */
  public NativeBuffer allocateStaging(ElementType type, long count) {
    return allocate(staging, true, type, count);
  }

  private NativeBuffer allocate(MemoryPool pool, boolean onHost, ElementType type, long count) {
    long bytes = bytesOf(type, count);
    checkOpen();
    return new NativeBuffer(this, track(Allocation.from(pool, bytes), false), onHost, type, count);
  }

  private static long bytesOf(ElementType type, long count) {
    if (count < 0 || count > MAX_BYTES / type.bytes()) {
      throw new IllegalArgumentException(
          "count must be from 0 to %d for %s, but is %d."
              .formatted(MAX_BYTES / type.bytes(), type, count));
    }
    return count * type.bytes();
  }

  /**
   * Returns another process's memory, which is mapped here, as bytes. No failed step closes it.
   *
   * @param unmap runs once the buffer or the arena is closed, and no call uses the memory
   */
  public NativeBuffer adopt(long address, long bytes, boolean onHost, Runnable unmap) {
    return new NativeBuffer(
        this, track(new Allocation(address, unmap), true), onHost, ElementType.UINT8, bytes);
  }

  private synchronized Allocation track(Allocation block, boolean kept) {
    if (closed) {
      block.close();
    }
    checkOpen();
    generationOfOpen.put(block, kept ? KEPT : generation);
    return block;
  }

  private synchronized void checkOpen() {
    if (closed) {
      throw new IllegalStateException("This rank has ended, and its memory is freed.");
    }
  }

  /** Returns about how many more bytes {@link #allocate} could give. */
  public long available() {
    return memory.available();
  }

  /** Starts a generation: the allocations that {@link #closeGeneration} frees. */
  public synchronized void beginGeneration() {
    generation++;
  }

  /** Closes what was allocated since {@link #beginGeneration}, unless it is kept. */
  public synchronized void closeGeneration() {
    for (Allocation block : List.copyOf(generationOfOpen.keySet())) {
      if (generationOfOpen.getOrDefault(block, KEPT) == generation) {
        release(block);
      }
    }
  }

  /** Exempts a buffer from {@link #closeGeneration}. */
  public synchronized void keep(NativeBuffer buffer) {
    generationOfOpen.replace(buffer.block(), KEPT);
  }

  synchronized void release(Allocation block) {
    generationOfOpen.remove(block);
    block.close();
  }

  /** Frees all memory. The transport must have stopped. */
  @Override
  public void close() {
    synchronized (this) {
      closed = true;
      List.copyOf(generationOfOpen.keySet()).forEach(this::release);
    }
    memory.close();
    staging.close();
    device.sharedRegion().ifPresent(SharedRegion::close);
  }
}
