package io.sparkcollectives.transport.tcp;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.Arrays;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/**
 * Proves to both ends of a new connection that the other knows the listener's secret, without
 * sending it. All messages have fixed sizes.
 *
 * <ol>
 *   <li>The listener sends a nonce.
 *   <li>The caller sends its rank, the channel and a nonce, and an HMAC of all that.
 *   <li>The listener sends another HMAC of the same.
 * </ol>
 */
final class Handshake {
  private static final int NONCE_BYTES = 16;
  private static final int PROOF_BYTES = 32;
  private static final int CLAIM_BYTES = Integer.BYTES + Long.BYTES + NONCE_BYTES;

  private enum Stage {
    DIALING,
    AWAITING_NONCE,
    AWAITING_CLAIM,
    AWAITING_PROOF,
    DONE
  }

  private final SelectionKey key;
  private final SocketChannel socket;
  private final byte[] secret;
  private final ByteBuffer claim = ByteBuffer.allocate(CLAIM_BYTES);
  private byte[] listenerNonce = Card.randomBytes(NONCE_BYTES);
  private ByteBuffer unsent = ByteBuffer.allocate(0);
  private ByteBuffer expected = ByteBuffer.allocate(0);
  private Stage stage;

  private Handshake(SelectionKey key, byte[] secret, Stage stage) {
    this.key = key;
    this.socket = (SocketChannel) key.channel();
    this.secret = secret;
    this.stage = stage;
  }

  static Handshake asCaller(SelectionKey key, byte[] secret, int rank, long channel) {
    Handshake handshake = new Handshake(key, secret, Stage.DIALING);
    handshake.claim.putInt(rank).putLong(channel).put(Card.randomBytes(NONCE_BYTES));
    return handshake;
  }

  static Handshake asListener(SelectionKey key, byte[] secret) {
    Handshake handshake = new Handshake(key, secret, Stage.AWAITING_CLAIM);
    handshake.unsent = ByteBuffer.wrap(handshake.listenerNonce);
    handshake.expected = ByteBuffer.allocate(CLAIM_BYTES + PROOF_BYTES);
    return handshake;
  }

  SelectionKey key() {
    return key;
  }

  int callerRank() {
    return claim.getInt(0);
  }

  long channel() {
    return claim.getLong(Integer.BYTES);
  }

  /** Goes as far as it can without waiting, and returns whether the peer is authenticated. */
  boolean advance() throws IOException {
    if (stage == Stage.DIALING && !socket.finishConnect()) {
      key.interestOps(SelectionKey.OP_CONNECT);
      return false;
    }
    while (true) {
      if (unsent.hasRemaining()) {
        socket.write(unsent);
      }
      if (expected.hasRemaining() && !unsent.hasRemaining()) {
        Link.readSome(socket, expected);
      }
      if (unsent.hasRemaining() || expected.hasRemaining()) {
        key.interestOps(unsent.hasRemaining() ? SelectionKey.OP_WRITE : SelectionKey.OP_READ);
        return false;
      }
      if (stage == Stage.DONE) {
        return true;
      }
      stage = answer(expected.array());
    }
  }

  private Stage answer(byte[] message) throws IOException {
    expected = ByteBuffer.allocate(0);
    switch (stage) {
      case DIALING -> {
        expected = ByteBuffer.allocate(NONCE_BYTES);
        return Stage.AWAITING_NONCE;
      }
      case AWAITING_NONCE -> {
        listenerNonce = message;
        unsent = ByteBuffer.allocate(CLAIM_BYTES + PROOF_BYTES);
        unsent.put(claim.array()).put(proof("caller")).flip();
        expected = ByteBuffer.allocate(PROOF_BYTES);
        return Stage.AWAITING_PROOF;
      }
      case AWAITING_CLAIM -> {
        claim.put(message, 0, CLAIM_BYTES);
        verify("caller", Arrays.copyOfRange(message, CLAIM_BYTES, message.length));
        unsent = ByteBuffer.wrap(proof("listener"));
        return Stage.DONE;
      }
      default -> {
        verify("listener", message);
        return Stage.DONE;
      }
    }
  }

  private void verify(String role, byte[] offered) throws IOException {
    if (!MessageDigest.isEqual(proof(role), offered)) {
      throw new IOException("it does not know the group's secret");
    }
  }

  private byte[] proof(String role) {
    try {
      Mac mac = Mac.getInstance("HmacSHA256");
      mac.init(new SecretKeySpec(secret, mac.getAlgorithm()));
      mac.update(role.getBytes(StandardCharsets.US_ASCII));
      mac.update(listenerNonce);
      return mac.doFinal(claim.array());
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("Every JVM has HmacSHA256", e);
    }
  }
}
