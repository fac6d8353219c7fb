package io.sparkcollectives.internal.python;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.common.Secrets;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.security.MessageDigest;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.function.BooleanSupplier;

/**
 * Where a rank waits for its Python worker. The socket is in a directory that only this user can
 * enter, and admits only clients that know this rank's secret. Closing removes both.
 */
public final class WorkerListener implements AutoCloseable {
  private static final int MAX_UNAUTHENTICATED = 16;
  private static final long TICK_MILLIS = 50;

  /** A socket's whole path must fit about 100 bytes. */
  private static final int MAX_PARENT_BYTES = 48;

  private final byte[] secret = Secrets.newSecret();
  private final Deque<SocketChannel> unauthenticated = new ArrayDeque<>();
  private final Path path;
  private final Path directory;
  private final ServerSocketChannel server;
  private final Selector selector;

  public WorkerListener() throws IOException {
    String parent = Path.of(System.getProperty("java.io.tmpdir")).toAbsolutePath().toString();
    directory =
        Files.createTempDirectory(
            Path.of(parent.getBytes(UTF_8).length <= MAX_PARENT_BYTES ? parent : "/tmp"),
            "collectives-",
            PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
    path = directory.resolve("rank");
    selector = Selector.open();
    server = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
    try {
      server.bind(UnixDomainSocketAddress.of(path));
      server.configureBlocking(false).register(selector, SelectionKey.OP_ACCEPT);
    } catch (IOException e) {
      close();
      throw e;
    }
  }

  /** Returns what the worker needs in order to get in. */
  public String connectionInfo() {
    return HexFormat.of().formatHex(secret) + " " + path;
  }

  /** Returns where the worker may make a named pipe, before it connects. */
  public Path pipe() {
    return directory.resolve("output");
  }

  /**
   * Returns the worker's connection, unless it is late or {@code isGone} says that it never comes.
   */
  public Optional<SocketChannel> await(RankContext rank, Duration timeout, BooleanSupplier isGone)
      throws IOException {
    long began = System.nanoTime();
    Optional<SocketChannel> worker = Optional.empty();
    while (worker.isEmpty()
        && !isGone.getAsBoolean()
        && System.nanoTime() - began < timeout.toNanos()) {
      rank.checkAlive();
      worker = poll();
    }
    return worker;
  }

  private Optional<SocketChannel> poll() throws IOException {
    selector.select(TICK_MILLIS);
    List<SelectionKey> ready = List.copyOf(selector.selectedKeys());
    selector.selectedKeys().clear();
    for (SelectionKey key : ready) {
      if (key.channel() instanceof SocketChannel client
          && knowsSecret(client, (ByteBuffer) key.attachment())) {
        unauthenticated.remove(client);
        key.cancel();
        return Optional.of(client);
      }
    }
    SocketChannel client = server.accept();
    if (client != null) {
      unauthenticated.add(client);
      client
          .configureBlocking(false)
          .register(selector, SelectionKey.OP_READ, ByteBuffer.allocate(Secrets.BYTES));
      if (unauthenticated.size() > MAX_UNAUTHENTICATED) {
        unauthenticated.remove().close();
      }
    }
    return Optional.empty();
  }

  @SuppressWarnings("ByteBufferBackingArray") // It comes from ByteBuffer.allocate.
  private boolean knowsSecret(SocketChannel client, ByteBuffer offered) throws IOException {
    boolean disconnected;
    try {
      disconnected = client.read(offered) < 0;
    } catch (IOException e) {
      disconnected = true;
    }
    if (!offered.hasRemaining() && MessageDigest.isEqual(offered.array(), secret)) {
      return true;
    }
    if (disconnected || !offered.hasRemaining()) {
      unauthenticated.remove(client);
      client.close();
    }
    return false;
  }

  @Override
  public void close() throws IOException {
    try (selector;
        server) {
      for (SocketChannel client : unauthenticated) {
        client.close();
      }
    } finally {
      Files.deleteIfExists(path);
      Files.deleteIfExists(pipe());
      Files.deleteIfExists(directory);
    }
  }
}
