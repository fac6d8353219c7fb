package io.sparkcollectives.internal.columnar;

import java.util.ArrayList;
import java.util.List;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/**
 * Copies from Java arrays to native memory, which are put off and then shared among the cores. One
 * core fills a pinned window several times more slowly than a GPU empties it.
 */
final class ParallelCopies {
  private static final long MIN_BYTES = 1 << 9;
  private static final long MAX_BYTES = 1 << 18;

  /** The arrays may be far larger than what is copied, and be pages that were just read back. */
  private static final long MAX_HELD_BYTES = 64 << 20;

  private record PendingCopy(Object base, long offset, long address, long bytes) {}

  private final boolean enabled;
  private final List<PendingCopy> pending = new ArrayList<>();
  private @Nullable Object lastBase;
  private long heldBytes;

  /** Unless it is enabled, each copy is made at once. */
  ParallelCopies(boolean enabled) {
    this.enabled = enabled;
  }

  /** The array must not change before {@link #finish}. */
  @SuppressWarnings("ReferenceEquality")
  void add(@Nullable Object base, long offset, long address, long bytes) {
    if (!enabled || base == null || bytes < MIN_BYTES) {
      Platform.copyMemory(base, offset, null, address, bytes);
      return;
    }
    if (base != lastBase) {
      if (heldBytes > MAX_HELD_BYTES) {
        finish();
      }
      lastBase = base;
      heldBytes += base instanceof byte[] page ? page.length : bytes;
    }
    for (long at = 0; at < bytes; at += MAX_BYTES) {
      pending.add(
          new PendingCopy(base, offset + at, address + at, Math.min(MAX_BYTES, bytes - at)));
    }
  }

  /** An interrupt does not end it, so no thread writes to the memory afterwards. */
  void finish() {
    pending.parallelStream()
        .forEach(
            copy -> Platform.copyMemory(copy.base, copy.offset, null, copy.address, copy.bytes));
    pending.clear();
    heldBytes = 0;
  }
}
