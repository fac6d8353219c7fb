package io.sparkcollectives.internal.transport.cpu;

import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.internal.common.Endpoint;
import io.sparkcollectives.internal.common.RankGroup;
import io.sparkcollectives.internal.common.Secrets;
import io.sparkcollectives.internal.memory.SharedRegion;
import java.io.Closeable;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.net.UnknownHostException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;

/**
 * A rank's sockets. A connection is made when it is first needed, by the lower of its two ranks, so
 * that a large group opens only the few that its algorithms use.
 */
final class ConnectionMesh implements AutoCloseable {
  private static final int BACKLOG = 4096;

  /** Callers that have not proved themselves, beyond one a rank. Past that the oldest goes. */
  private static final int MAX_UNAUTHENTICATED = 64;

  /** How long a caller has to prove itself, counted only while this rank is polling. */
  private static final long PROOF_NANOS = TimeUnit.SECONDS.toNanos(10);

  /** A caller that was slow to answer is dropped like an unauthenticated one, so it calls again. */
  private static final int MAX_DIALS = 3;

  /** Past this many offers of shared memory, a rank's further connections do without. */
  static final int MAX_OFFERS = 8;

  private record Route(int peer, long channelId) {}

  private final int rank;
  private final int size;
  private final ScratchMemory scratchMemory;
  private final SharedRegion region;
  private final Selector selector;
  private final ServerSocketChannel listener;
  private final CpuBootstrapInfo bootstrapInfo;
  private final Map<Route, PeerLink> links = new HashMap<>();
  private final Set<PeerLink> busy = new LinkedHashSet<>();
  private final Map<Handshake, PeerLink> dialing = new LinkedHashMap<>();
  private final Map<Handshake, Long> unauthenticatedSince = new LinkedHashMap<>();

  /** The ranks of this host that share memory. It is empty unless this rank is one. */
  private final BitSet neighbours = new BitSet();

  private List<byte[]> bootstrapInfos = List.of();
  private long nanosWaited;
  private int offers;

  /** Binds the port here and keeps it, so that nobody can take it once it is advertised. */
  ConnectionMesh(
      InetAddress address,
      int rank,
      int size,
      boolean sharesMemory,
      SharedRegion region,
      ScratchMemory scratchMemory)
      throws IOException {
    this.rank = rank;
    this.size = size;
    this.scratchMemory = scratchMemory;
    this.region = region;
    selector = Selector.open();
    listener = ServerSocketChannel.open();
    try {
      listener.bind(new InetSocketAddress(address, 0), BACKLOG);
      listener.configureBlocking(false).register(selector, SelectionKey.OP_ACCEPT);
      bootstrapInfo =
          new CpuBootstrapInfo(
              new Endpoint((InetSocketAddress) listener.getLocalAddress(), Secrets.newSecret()),
              sharesMemory);
    } catch (IOException e) {
      closeQuietly(listener);
      closeQuietly(selector);
      throw e;
    }
  }

  byte[] bootstrapInfo() {
    return bootstrapInfo.encode();
  }

  void introduce(List<byte[]> allBootstrapInfos) {
    bootstrapInfos = allBootstrapInfos;
    // This rank's own is taken from the list too, so that all ranks judge by the same facts.
    CpuBootstrapInfo own = bootstrapInfoOf(rank);
    for (int peer = 0; peer < bootstrapInfos.size(); peer++) {
      neighbours.set(peer, own.canShareMemoryWith(bootstrapInfoOf(peer)));
    }
    if (neighbours.cardinality() > 1) {
      region.enable();
    }
  }

  private CpuBootstrapInfo bootstrapInfoOf(int peer) {
    try {
      return CpuBootstrapInfo.decode(bootstrapInfos.get(peer));
    } catch (UnknownHostException e) {
      throw new TransportException("A rank's address is malformed: " + e.getMessage(), e);
    }
  }

  /** Returns whether all members want to share memory with each other. All give the same answer. */
  boolean isOnOneHost(RankGroup group) {
    for (int member : group.members()) {
      if (!neighbours.get(member)) {
        return false;
      }
    }
    return true;
  }

  /** Returns whether all frames that are left travel through shared memory. */
  boolean isBusyOnlyInMemory() {
    for (PeerLink link : busy) {
      if (!link.sharesMemory()) {
        return false;
      }
    }
    return true;
  }

  long bytesReadInPlace() {
    return links.values().stream().mapToLong(PeerLink::bytesReadInPlace).sum();
  }

  /** Returns the link on which the caller is about to queue a frame. */
  PeerLink link(int peer, long channelId) {
    Route route = new Route(peer, channelId);
    PeerLink link = links.get(route);
    if (link == null) {
      link = new PeerLink(peer);
      links.put(route, link);
      if (rank < peer) {
        dial(link, channelId);
      }
    }
    busy.add(link);
    return link;
  }

  private void dial(PeerLink link, long channelId) {
    CpuBootstrapInfo peer = bootstrapInfoOf(link.peer());
    try {
      SelectionKey key = register(SocketChannel.open());
      ((SocketChannel) key.channel()).connect(peer.endpoint().address());
      boolean offersMemory = bootstrapInfo.canShareMemoryWith(peer) && offers++ < MAX_OFFERS;
      Handshake handshake =
          Handshake.asCaller(key, peer.endpoint().secret(), rank, channelId, offersMemory);
      key.attach(handshake);
      dialing.put(handshake, link);
      advanceHandshake(handshake);
    } catch (IOException e) {
      throw dialFailure(link, e);
    }
  }

  private SelectionKey register(SocketChannel socket) throws IOException {
    try {
      socket.setOption(StandardSocketOptions.TCP_NODELAY, true);
      return socket.configureBlocking(false).register(selector, 0);
    } catch (IOException e) {
      closeQuietly(socket);
      throw e;
    }
  }

  /** Moves the frames that can move without waiting, and returns the number of bytes. */
  long pump() {
    long moved = 0;
    for (Iterator<PeerLink> each = busy.iterator(); each.hasNext(); ) {
      PeerLink link = each.next();
      try {
        moved += link.pump();
      } catch (IOException e) {
        throw failure(link, e);
      }
      if (!link.isBusy()) {
        each.remove();
      }
    }
    return moved;
  }

  /** Waits for any socket to be ready, and serves the connections that are being made. */
  void await(long maxWaitNanos) {
    long began = System.nanoTime();
    try {
      if (maxWaitNanos > 0 && busy.stream().allMatch(PeerLink::prepareToSleep)) {
        selector.select(Math.max(1, TimeUnit.NANOSECONDS.toMillis(maxWaitNanos)));
      } else {
        selector.selectNow();
      }
      // A pause of this process is not the callers' time.
      nanosWaited += Math.min(System.nanoTime() - began, maxWaitNanos);
      for (SelectionKey key : selector.selectedKeys()) {
        if (key.channel().equals(listener)) {
          acceptCallers();
        } else if (key.isValid() && key.attachment() instanceof Handshake handshake) {
          advanceHandshake(handshake);
        } else if (key.attachment() instanceof Channel channel) {
          channel.onReady();
        }
      }
      selector.selectedKeys().clear();
      dropUnauthenticated();
    } catch (IOException e) {
      throw new TransportException("Cannot accept connections: " + e.getMessage(), e);
    }
  }

  private void acceptCallers() throws IOException {
    for (int i = 0; i < MAX_UNAUTHENTICATED; i++) {
      SocketChannel socket = listener.accept();
      if (socket == null) {
        return;
      }
      SelectionKey key = register(socket);
      Handshake handshake = Handshake.asListener(key, bootstrapInfo.endpoint().secret());
      key.attach(handshake);
      unauthenticatedSince.put(handshake, nanosWaited);
      advanceHandshake(handshake);
    }
  }

  private void advanceHandshake(Handshake handshake) {
    PeerLink dialed = dialing.get(handshake);
    try {
      if (!handshake.advance()) {
        return;
      }
      PeerLink link = dialed != null ? dialed : linkClaimedBy(handshake);
      dialing.remove(handshake);
      unauthenticatedSince.remove(handshake);
      link.adopt(handshake.toChannel(region, scratchMemory));
    } catch (IOException e) {
      drop(handshake);
      if (dialed != null) {
        if (e instanceof ConnectException || dialed.countFailedDial() >= MAX_DIALS) {
          throw dialFailure(dialed, e);
        }
        dial(dialed, handshake.channelId());
      }
    }
  }

  private PeerLink linkClaimedBy(Handshake caller) throws IOException {
    int peer = caller.callerRank();
    if (peer < 0 || peer >= rank) {
      throw new IOException("only lower ranks call");
    }
    PeerLink link =
        links.computeIfAbsent(new Route(peer, caller.channelId()), r -> new PeerLink(peer));
    if (link.isConnected()) {
      throw new IOException("that rank is connected already");
    }
    return link;
  }

  private void dropUnauthenticated() {
    while (!unauthenticatedSince.isEmpty()) {
      Map.Entry<Handshake, Long> oldest = unauthenticatedSince.entrySet().iterator().next();
      if (unauthenticatedSince.size() <= size + MAX_UNAUTHENTICATED
          && nanosWaited - oldest.getValue() < PROOF_NANOS) {
        return;
      }
      drop(oldest.getKey());
    }
  }

  private void drop(Handshake handshake) {
    dialing.remove(handshake);
    unauthenticatedSince.remove(handshake);
    handshake.close();
  }

  private static TransportException failure(PeerLink link, IOException cause) {
    return new TransportException(
        "the connection to rank " + link.peer() + " failed: " + cause.getMessage(), cause);
  }

  /** A wrong interface or a firewall shows only here, and only the address tells which it is. */
  private TransportException dialFailure(PeerLink link, IOException cause) {
    InetSocketAddress address = bootstrapInfoOf(link.peer()).endpoint().address();
    return new TransportException(
        "the connection to rank %d failed: %s. It listens on %s, port %d. If other hosts cannot reach that, open the firewall or set spark.collectives.networkInterface"
            .formatted(
                link.peer(),
                cause.getMessage(),
                address.getAddress().getHostAddress(),
                address.getPort()),
        cause);
  }

  /** Ends a wait in {@link #await}, from any thread. */
  void wake() {
    selector.wakeup();
  }

  @Override
  public void close() {
    if (selector.isOpen()) {
      dialing.keySet().forEach(Handshake::close);
      unauthenticatedSince.keySet().forEach(Handshake::close);
      links.values().forEach(PeerLink::close);
      selector.keys().forEach(key -> closeQuietly(key.channel()));
      closeQuietly(selector);
    }
  }

  static void closeQuietly(Closeable resource) {
    try {
      resource.close();
    } catch (IOException e) {
      // The descriptor is released all the same, and nothing more was to be sent.
    }
  }
}
