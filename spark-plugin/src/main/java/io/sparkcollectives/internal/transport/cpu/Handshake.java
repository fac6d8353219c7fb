package io.sparkcollectives.internal.transport.cpu;

import io.sparkcollectives.internal.common.Secrets;
import io.sparkcollectives.internal.memory.SharedMemoryFile;
import io.sparkcollectives.internal.memory.SharedRegion;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Optional;

/**
 * Proves to both ends of a new connection that the other knows the listener's secret, without
 * sending it, and settles whether they share memory. All messages have fixed sizes.
 *
 * <ol>
 *   <li>The listener sends a nonce.
 *   <li>The caller sends its rank, the channel, a nonce and any memory that it offers, and an HMAC
 *       of all that.
 *   <li>The listener says whether it has mapped the memory, with another HMAC.
 * </ol>
 */
final class Handshake implements AutoCloseable {
  private static final int NONCE_BYTES = 16;
  private static final int PROOF_BYTES = 32;
  private static final int OFFER_AT = Integer.BYTES + Long.BYTES + NONCE_BYTES;
  private static final int CLAIM_BYTES = OFFER_AT + SharedMemoryFile.FileHandle.BYTES;

  private enum HandshakeState {
    DIALING,
    AWAITING_NONCE,
    AWAITING_CLAIM,
    AWAITING_PROOF,
    DONE
  }

  private final SelectionKey key;
  private final SocketChannel socket;
  private final byte[] secret;
  private final boolean isCaller;
  private final ByteBuffer claim = ByteBuffer.allocate(CLAIM_BYTES);
  private byte[] listenerNonce = Secrets.randomBytes(NONCE_BYTES);
  private ByteBuffer unsent = ByteBuffer.allocate(0);
  private ByteBuffer expected = ByteBuffer.allocate(0);
  private Optional<SharedMemoryFile> memory = Optional.empty();
  private HandshakeState stage;

  private Handshake(SelectionKey key, byte[] secret, boolean isCaller) {
    this.key = key;
    this.socket = (SocketChannel) key.channel();
    this.secret = secret;
    this.isCaller = isCaller;
    this.stage = isCaller ? HandshakeState.DIALING : HandshakeState.AWAITING_CLAIM;
  }

  static Handshake asCaller(
      SelectionKey key, byte[] secret, int rank, long channelId, boolean offersMemory) {
    Handshake handshake = new Handshake(key, secret, true);
    handshake.claim.putInt(rank).putLong(channelId).put(Secrets.randomBytes(NONCE_BYTES));
    if (offersMemory) {
      handshake.memory = SharedMemoryFile.create(SharedMemoryChannel.FILE_BYTES);
      handshake.memory.ifPresent(file -> file.handle().writeTo(handshake.claim));
    }
    return handshake;
  }

  static Handshake asListener(SelectionKey key, byte[] secret) {
    Handshake handshake = new Handshake(key, secret, false);
    handshake.unsent = ByteBuffer.wrap(handshake.listenerNonce);
    handshake.expected = ByteBuffer.allocate(CLAIM_BYTES + PROOF_BYTES);
    return handshake;
  }

  int callerRank() {
    return claim.getInt(0);
  }

  long channelId() {
    return claim.getLong(Integer.BYTES);
  }

  private Optional<SharedMemoryFile> takeOffer() {
    var handle = SharedMemoryFile.FileHandle.readFrom(claim.position(OFFER_AT));
    return handle.process() == 0
        ? Optional.empty()
        : SharedMemoryFile.open(handle, SharedMemoryChannel.FILE_BYTES);
  }

  /** Goes as far as it can without waiting, and returns whether the peer is authenticated. */
  boolean advance() throws IOException {
    if (stage == HandshakeState.DIALING && !socket.finishConnect()) {
      key.interestOps(SelectionKey.OP_CONNECT);
      return false;
    }
    while (true) {
      if (unsent.hasRemaining()) {
        socket.write(unsent);
      }
      if (expected.hasRemaining() && !unsent.hasRemaining()) {
        TcpChannel.readSome(socket, expected);
      }
      if (unsent.hasRemaining() || expected.hasRemaining()) {
        key.interestOps(unsent.hasRemaining() ? SelectionKey.OP_WRITE : SelectionKey.OP_READ);
        return false;
      }
      if (stage == HandshakeState.DONE) {
        return true;
      }
      stage = answer(expected.array());
    }
  }

  private HandshakeState answer(byte[] message) throws IOException {
    expected = ByteBuffer.allocate(0);
    switch (stage) {
      case DIALING -> {
        expected = ByteBuffer.allocate(NONCE_BYTES);
        return HandshakeState.AWAITING_NONCE;
      }
      case AWAITING_NONCE -> {
        listenerNonce = message;
        unsent = ByteBuffer.allocate(CLAIM_BYTES + PROOF_BYTES);
        unsent.put(claim.array()).put(proof("caller")).flip();
        expected = ByteBuffer.allocate(1 + PROOF_BYTES);
        return HandshakeState.AWAITING_PROOF;
      }
      case AWAITING_CLAIM -> {
        claim.put(message, 0, CLAIM_BYTES);
        verify("caller", message);
        memory = takeOffer();
        byte mapped = (byte) (memory.isPresent() ? 1 : 0);
        unsent = ByteBuffer.allocate(1 + PROOF_BYTES);
        unsent.put(mapped).put(proof("listener " + mapped)).flip();
        return HandshakeState.DONE;
      }
      default -> {
        verify("listener " + message[0], message);
        memory.ifPresent(SharedMemoryFile::revokeHandle);
        if (message[0] == 0) {
          dropMemory();
        }
        return HandshakeState.DONE;
      }
    }
  }

  /** Checks the proof at the end of a message. */
  private void verify(String role, byte[] message) throws IOException {
    byte[] offered = Arrays.copyOfRange(message, message.length - PROOF_BYTES, message.length);
    if (!MessageDigest.isEqual(proof(role), offered)) {
      throw new IOException("it does not know the group's secret");
    }
  }

  private byte[] proof(String role) {
    return Secrets.hmac(
        secret, role.getBytes(StandardCharsets.US_ASCII), listenerNonce, claim.array());
  }

  /** Hands the connection and its memory over, once the peer is authenticated. */
  Channel toChannel(SharedRegion region, ScratchMemory scratchMemory) {
    Channel channel =
        memory.isPresent()
            ? new SharedMemoryChannel(key, memory.get(), region, isCaller)
            : new TcpChannel(key, scratchMemory);
    key.attach(channel);
    return channel;
  }

  private void dropMemory() {
    memory.ifPresent(SharedMemoryFile::close);
    memory = Optional.empty();
  }

  /** Gives up a connection that has not been handed over. */
  @Override
  public void close() {
    dropMemory();
    ConnectionMesh.closeQuietly(socket);
  }
}
