package io.sparkcollectives.transport.tcp;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.security.SecureRandom;

/** Where a rank listens, and the secret that a peer must know in order to connect there. */
record Card(InetSocketAddress address, byte[] secret) {
  private static final int SECRET_BYTES = 32;
  private static final SecureRandom RANDOM = new SecureRandom();

  static Card withNewSecret(InetSocketAddress address) {
    return new Card(address, randomBytes(SECRET_BYTES));
  }

  static byte[] randomBytes(int count) {
    byte[] bytes = new byte[count];
    RANDOM.nextBytes(bytes);
    return bytes;
  }

  byte[] encode() {
    byte[] host = address.getAddress().getAddress();
    return ByteBuffer.allocate(SECRET_BYTES + Integer.BYTES + host.length)
        .put(secret)
        .putInt(address.getPort())
        .put(host)
        .array();
  }

  static Card decode(byte[] encoded) throws UnknownHostException {
    ByteBuffer fields = ByteBuffer.wrap(encoded);
    byte[] secret = new byte[SECRET_BYTES];
    int port = fields.get(secret).getInt();
    byte[] host = new byte[fields.remaining()];
    fields.get(host);
    return new Card(new InetSocketAddress(InetAddress.getByAddress(host), port), secret);
  }
}
