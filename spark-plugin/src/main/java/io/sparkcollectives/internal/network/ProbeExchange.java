package io.sparkcollectives.internal.network;

import io.sparkcollectives.internal.common.Secrets;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.security.MessageDigest;
import java.util.Arrays;

/**
 * One end of a connection that tries a link. Each end sends a nonce. The caller then proves by an
 * HMAC of both that it knows the listener's secret, and if it does, the listener proves the same.
 */
final class ProbeExchange {
  private static final int NONCE_BYTES = 16;
  private static final int PROOF_BYTES = 32;

  /** A proof is padded past a jumbo frame, to find a link that drops only full packets. */
  private static final int MESSAGE_BYTES = 16 << 10;

  private enum Awaiting {
    NONCE,
    PROOF,
    NOTHING
  }

  private final byte[] secret;
  private final boolean isCaller;
  private final byte[] ownNonce = Secrets.randomBytes(NONCE_BYTES);
  private final ByteBuffer peerNonce = ByteBuffer.allocate(NONCE_BYTES);
  private ByteBuffer unsent = ByteBuffer.wrap(ownNonce);
  private ByteBuffer expected = peerNonce;
  private Awaiting awaiting = Awaiting.NONCE;

  ProbeExchange(byte[] secret, boolean isCaller) {
    this.secret = secret;
    this.isCaller = isCaller;
  }

  /** Goes as far as it can without waiting, and returns whether the exchange has succeeded. */
  boolean advance(SelectionKey key) throws IOException {
    SocketChannel socket = (SocketChannel) key.channel();
    if (!socket.finishConnect()) {
      key.interestOps(SelectionKey.OP_CONNECT);
      return false;
    }
    while (true) {
      socket.write(unsent);
      if (!unsent.hasRemaining() && expected.hasRemaining() && socket.read(expected) < 0) {
        throw new IOException("the connection was closed");
      }
      if (unsent.hasRemaining() || expected.hasRemaining()) {
        key.interestOps(unsent.hasRemaining() ? SelectionKey.OP_WRITE : SelectionKey.OP_READ);
        return false;
      }
      if (awaiting == Awaiting.NOTHING) {
        return true;
      }
      onMessage();
    }
  }

  private void onMessage() throws IOException {
    boolean isProof = awaiting == Awaiting.PROOF;
    if (!isProof) {
      expected = ByteBuffer.allocate(MESSAGE_BYTES);
    } else if (!MessageDigest.isEqual(
        proof(!isCaller), Arrays.copyOf(expected.array(), PROOF_BYTES))) {
      throw new IOException("something else answers at its address");
    }
    if (isProof != isCaller) {
      unsent = ByteBuffer.wrap(Arrays.copyOf(proof(isCaller), MESSAGE_BYTES));
    }
    awaiting = isProof ? Awaiting.NOTHING : Awaiting.PROOF;
  }

  private byte[] proof(boolean ofCaller) {
    return Secrets.hmac(
        secret,
        new byte[] {(byte) (ofCaller ? 1 : 0)},
        isCaller ? ownNonce : peerNonce.array(),
        isCaller ? peerNonce.array() : ownNonce);
  }
}
