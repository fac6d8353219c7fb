package io.sparkcollectives.internal.network;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;

/** Where a host listens during a probe of the links, and the secret that a caller must know. */
record ProbeEndpoint(InetSocketAddress address, byte[] secret) {
  static final int SECRET_BYTES = 32;

  byte[] encode() {
    byte[] host = address.getAddress().getAddress();
    return ByteBuffer.allocate(SECRET_BYTES + Integer.BYTES + host.length)
        .put(secret)
        .putInt(address.getPort())
        .put(host)
        .array();
  }

  static ProbeEndpoint decode(byte[] encoded) throws UnknownHostException {
    ByteBuffer fields = ByteBuffer.wrap(encoded);
    byte[] secret = new byte[SECRET_BYTES];
    int port = fields.get(secret).getInt();
    byte[] host = new byte[fields.remaining()];
    fields.get(host);
    return new ProbeEndpoint(new InetSocketAddress(InetAddress.getByAddress(host), port), secret);
  }
}
