package io.sparkcollectives.internal.transport.cpu;

import io.sparkcollectives.internal.common.Endpoint;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;

/** Where a rank listens, and whether it will share memory with the ranks of its host. */
record CpuBootstrapInfo(Endpoint endpoint, boolean sharesMemory) {
  boolean canShareMemoryWith(CpuBootstrapInfo other) {
    return sharesMemory
        && other.sharesMemory
        && endpoint.address().getAddress().equals(other.endpoint.address().getAddress());
  }

  byte[] encode() {
    byte[] where = endpoint.encode();
    return ByteBuffer.allocate(1 + where.length)
        .put((byte) (sharesMemory ? 1 : 0))
        .put(where)
        .array();
  }

  static CpuBootstrapInfo decode(byte[] encoded) throws UnknownHostException {
    ByteBuffer fields = ByteBuffer.wrap(encoded);
    boolean sharesMemory = fields.get() != 0;
    return new CpuBootstrapInfo(Endpoint.decode(fields), sharesMemory);
  }
}
