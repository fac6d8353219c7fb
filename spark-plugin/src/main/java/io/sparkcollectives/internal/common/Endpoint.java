package io.sparkcollectives.internal.common;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;

/** Where a process listens, and the secret that a caller must know. */
public record Endpoint(InetSocketAddress address, byte[] secret) {
  public byte[] encode() {
    byte[] host = address.getAddress().getAddress();
    return ByteBuffer.allocate(Secrets.BYTES + Integer.BYTES + host.length)
        .put(secret)
        .putInt(address.getPort())
        .put(host)
        .array();
  }

  /** Reads the rest of the buffer. */
  public static Endpoint decode(ByteBuffer fields) throws UnknownHostException {
    byte[] secret = new byte[Secrets.BYTES];
    int port = fields.get(secret).getInt();
    byte[] host = new byte[fields.remaining()];
    fields.get(host);
    return new Endpoint(new InetSocketAddress(InetAddress.getByAddress(host), port), secret);
  }
}
