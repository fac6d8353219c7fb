package io.sparkcollectives.internal.transport;

import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.internal.memory.NativeBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Elements in the backend's own memory: on the device for NCCL, outside the heap for the CPU. */
public record Span(long address, ElementType type, long count) {
  public static Span of(NativeBuffer buffer) {
    return new Span(buffer.address(), buffer.type(), buffer.count());
  }

  public Operation copyTo(Span target) {
    return new Operation.Copy(address, target.address, bytes());
  }

  public long bytes() {
    return count * type.bytes();
  }

  public Span slice(long offset, long length) {
    return new Span(address + offset * type.bytes(), type, length);
  }

  /** Cuts this into consecutive parts of the given counts. */
  public List<Span> parts(long[] counts) {
    List<Span> parts = new ArrayList<>(counts.length);
    long offset = 0;
    for (long length : counts) {
      parts.add(slice(offset, length));
      offset += length;
    }
    return parts;
  }

  /** Shares out a count, with one more for each of the first parts if it does not divide. */
  public static long[] evenShares(long count, int parts) {
    long[] shares = new long[parts];
    Arrays.setAll(shares, part -> count / parts + (part < count % parts ? 1 : 0));
    return shares;
  }
}
