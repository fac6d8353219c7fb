package io.sparkcollectives.transport.tcp;

import io.sparkcollectives.memory.HostMemory;
import io.sparkcollectives.transport.Span;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;

/** The frames between this rank and one peer on one channel. They wait until it is connected. */
final class Link {
  /** One system call's worth, so that a large frame does not starve the other direction. */
  private static final int MAX_IO_BYTES = 1 << 20;

  private final int peer;
  private final Workspace workspace;
  private final Deque<Frame> outgoing = new ArrayDeque<>();
  private final Deque<Frame> incoming = new ArrayDeque<>();
  private final ByteBuffer headerOut = ByteBuffer.allocate(Frame.HEADER_BYTES).limit(0);
  private final ByteBuffer headerIn = ByteBuffer.allocate(Frame.HEADER_BYTES);

  /** The start of an element whose other bytes have not arrived. */
  private final byte[] torn = new byte[Long.BYTES];

  private @Nullable SelectionKey key;
  private long sent = -1;
  private long received;
  private int failedDials;

  Link(int peer, Workspace workspace) {
    this.peer = peer;
    this.workspace = workspace;
  }

  int peer() {
    return peer;
  }

  /** Counts a failed attempt to connect, and returns how many there have been. */
  int countFailedDial() {
    return ++failedDials;
  }

  boolean isConnected() {
    return key != null;
  }

  boolean isBusy() {
    return !outgoing.isEmpty() || !incoming.isEmpty();
  }

  void adopt(SelectionKey connected) {
    key = connected;
    connected.attach(this);
    connected.interestOps(0);
  }

  void send(Frame frame) {
    outgoing.add(frame);
  }

  void receive(Frame frame) {
    incoming.add(frame);
  }

  /** Moves what can move without waiting, and returns the number of bytes. */
  long pump() throws IOException {
    if (key == null) {
      return 0;
    }
    SocketChannel socket = (SocketChannel) key.channel();
    long moved = outgoing.isEmpty() ? 0 : write(socket, outgoing.element());
    moved += incoming.isEmpty() ? 0 : read(socket, incoming.element());
    key.interestOps(
        (outgoing.isEmpty() ? 0 : SelectionKey.OP_WRITE)
            | (incoming.isEmpty() ? 0 : SelectionKey.OP_READ));
    return moved;
  }

  private long write(SocketChannel socket, Frame frame) throws IOException {
    if (sent < 0) {
      frame.writeHeader(headerOut);
      sent = 0;
    }
    ByteBuffer data = window(frame.data(), sent);
    long moved = socket.write(new ByteBuffer[] {headerOut, data});
    sent += data.position();
    if (sent == frame.data().bytes()) {
      sent = -1;
      outgoing.remove().onEnd().run();
    }
    return moved;
  }

  private long read(SocketChannel socket, Frame frame) throws IOException {
    long moved = 0;
    if (headerIn.hasRemaining()) {
      moved += readSome(socket, headerIn);
      if (headerIn.hasRemaining()) {
        return moved;
      }
      if (!frame.matches(headerIn)) {
        throw new IOException("it sent data for another operation");
      }
    }
    Combiner combine = frame.combine();
    int bytes =
        combine == null
            ? readSome(socket, window(frame.data(), received))
            : readAndCombine(socket, frame.data(), combine);
    received += bytes;
    if (received == frame.data().bytes()) {
      received = 0;
      headerIn.clear();
      incoming.remove().onEnd().run();
    }
    return moved + bytes;
  }

  /** Reduces data as it arrives, while it is still in the processor's cache. */
  private int readAndCombine(SocketChannel socket, Span target, Combiner combine)
      throws IOException {
    int width = target.type().bytes();
    int carried = (int) (received % width);
    long wanted = Math.min(Workspace.INBOX_BYTES, target.bytes() - received + carried);
    ByteBuffer inbox = HostMemory.window(workspace.inbox(), (int) wanted).put(torn, 0, carried);
    int bytes = readSome(socket, inbox);
    int elements = inbox.position() / width;
    combine.merge(target.slice(received / width, elements), workspace.inbox());
    inbox.get(elements * width, torn, 0, inbox.position() % width);
    return bytes;
  }

  private static ByteBuffer window(Span data, long offset) {
    return HostMemory.window(
        data.address() + offset, (int) Math.min(MAX_IO_BYTES, data.bytes() - offset));
  }

  static int readSome(SocketChannel socket, ByteBuffer target) throws IOException {
    int bytes = socket.read(target);
    if (bytes < 0) {
      throw new EOFException("it closed the connection");
    }
    return bytes;
  }
}
