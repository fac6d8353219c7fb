package io.sparkcollectives.internal.network;

import io.sparkcollectives.internal.common.DaemonThreads;
import io.sparkcollectives.internal.common.Endpoint;
import io.sparkcollectives.internal.common.Formatting;
import io.sparkcollectives.internal.common.PauseAwareClock;
import io.sparkcollectives.internal.common.Secrets;
import io.sparkcollectives.internal.protocol.LinkProbeReport;
import io.sparkcollectives.internal.protocol.LinkProbeReport.FailedCall;
import io.sparkcollectives.internal.protocol.LinkProbeRequest;
import io.sparkcollectives.internal.session.LinkProber;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Tries the links from this host over TCP, on a thread of its own. It has sockets only while the
 * group is halted, and shares nothing with the transport, which may be stuck.
 */
public final class TcpLinkProber implements LinkProber {
  private static final Logger LOG = LoggerFactory.getLogger(TcpLinkProber.class);
  private static final long POLL_MILLIS = 10;

  /** The most sockets that callers can make it hold, and so the most hosts. */
  private static final int MAX_CALLERS = 4096;

  private final PauseAwareClock clock = new PauseAwareClock(System::nanoTime);
  private final byte[] secret = Secrets.newSecret();
  private final Map<SelectionKey, Integer> calls = new HashMap<>();
  private final List<FailedCall> failures = new ArrayList<>();
  private volatile @Nullable LinkProbeRequest toCall;
  private volatile @Nullable LinkProbeReport report;
  private volatile boolean stopped;

  private TcpLinkProber() {}

  /** Starts to listen, on the address over which the rank's data travels. */
  public static LinkProber start(Supplier<InetAddress> address) {
    TcpLinkProber prober = new TcpLinkProber();
    DaemonThreads.start("link-probe", () -> prober.run(address));
    return prober;
  }

  @Override
  public void onRequest(LinkProbeRequest request) {
    if (!request.endpoints().isEmpty()) {
      toCall = request;
    }
  }

  @Override
  public @Nullable LinkProbeReport report() {
    return report;
  }

  @Override
  public void stop() {
    stopped = true;
  }

  private void run(Supplier<InetAddress> address) {
    try (Selector selector = Selector.open();
        ServerSocketChannel listener = ServerSocketChannel.open()) {
      try {
        listener.bind(new InetSocketAddress(address.get(), 0), MAX_CALLERS);
        listener.configureBlocking(false).register(selector, SelectionKey.OP_ACCEPT);
        probe(selector, (InetSocketAddress) listener.getLocalAddress());
      } finally {
        for (SelectionKey key : selector.keys()) {
          key.channel().close();
        }
      }
    } catch (IOException | RuntimeException e) {
      LOG.warn("Cannot try the links to the other hosts.", e);
    }
  }

  private void probe(Selector selector, InetSocketAddress address) throws IOException {
    byte[] endpoint = new Endpoint(address, secret).encode();
    report = new LinkProbeReport(endpoint, false, List.of());
    while (!stopped && toCall == null) {
      serve(selector);
    }
    LinkProbeRequest request = toCall;
    if (request == null) {
      return;
    }
    for (int peer = 0; peer < request.endpoints().size(); peer++) {
      if (peer != request.own()) {
        call(selector, peer, Endpoint.decode(ByteBuffer.wrap(request.endpoints().get(peer))));
      }
    }
    long deadline = clock.now() + LinkProbeRequest.ANSWER_NANOS;
    while (!stopped && !calls.isEmpty() && clock.now() < deadline) {
      serve(selector);
    }
    List<FailedCall> all = new ArrayList<>(failures);
    calls.forEach((key, peer) -> all.add(new FailedCall(peer, describeSilence(key))));
    report = new LinkProbeReport(endpoint, true, all);
    // Others may still be calling.
    while (!stopped) {
      serve(selector);
    }
  }

  private static String describeSilence(SelectionKey call) {
    String silence = "no answer in " + Formatting.duration(LinkProbeRequest.ANSWER_NANOS);
    return ((SocketChannel) call.channel()).isConnected()
        ? silence + " after connecting: compare their MTUs"
        : silence;
  }

  private void call(Selector selector, int peer, Endpoint endpoint) throws IOException {
    SocketChannel socket = SocketChannel.open();
    SelectionKey key = register(selector, socket, new ProbeExchange(endpoint.secret(), true));
    calls.put(key, peer);
    try {
      socket.connect(endpoint.address());
    } catch (IOException e) {
      end(key, e);
      return;
    }
    advance(key);
  }

  private void serve(Selector selector) throws IOException {
    selector.select(POLL_MILLIS);
    for (SelectionKey key : selector.selectedKeys()) {
      if (key.channel() instanceof ServerSocketChannel listener) {
        accept(selector, listener);
      } else {
        advance(key);
      }
    }
    selector.selectedKeys().clear();
  }

  private void accept(Selector selector, ServerSocketChannel listener) throws IOException {
    SocketChannel socket = listener.accept();
    if (socket == null) {
      return;
    }
    if (selector.keys().size() - calls.size() > MAX_CALLERS) {
      socket.close();
    } else {
      advance(register(selector, socket, new ProbeExchange(secret, false)));
    }
  }

  private static SelectionKey register(
      Selector selector, SocketChannel socket, ProbeExchange exchange) throws IOException {
    return socket.configureBlocking(false).register(selector, 0, exchange);
  }

  private void advance(SelectionKey key) throws IOException {
    try {
      if (((ProbeExchange) key.attachment()).advance(key)) {
        end(key, null);
      }
    } catch (IOException e) {
      end(key, e);
    }
  }

  /** Only this host's own calls count: whoever calls it reports for itself. */
  private void end(SelectionKey key, @Nullable IOException error) throws IOException {
    Integer peer = calls.remove(key);
    if (peer != null && error != null) {
      failures.add(new FailedCall(peer, String.valueOf(error.getMessage())));
    }
    key.channel().close();
  }
}
