package io.sparkcollectives.internal.network;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.internal.common.Endpoint;
import io.sparkcollectives.internal.common.Secrets;
import io.sparkcollectives.internal.conf.Settings;
import io.sparkcollectives.internal.protocol.LinkProbeReport.FailedCall;
import io.sparkcollectives.internal.protocol.LinkProbeRequest;
import io.sparkcollectives.internal.session.LinkProber;
import io.sparkcollectives.testing.MarkerFiles;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Probers on the loopback interface, each of which stands for a host. */
class TcpLinkProberTest {
  private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();

  private final List<LinkProber> probers = new ArrayList<>();

  @AfterEach
  void stop() {
    probers.forEach(LinkProber::stop);
  }

  private byte[] listen() {
    LinkProber prober = TcpLinkProber.start(() -> LOOPBACK);
    probers.add(prober);
    MarkerFiles.awaitTrue("a listener", () -> prober.report() != null);
    return prober.report().endpoint();
  }

  private List<FailedCall> failuresOf(int host) {
    MarkerFiles.awaitTrue("the calls", () -> probers.get(host).report().done());
    return probers.get(host).report().failures();
  }

  private List<FailedCall> call(int host, List<byte[]> endpoints) {
    probers.get(host).onRequest(new LinkProbeRequest(host, endpoints));
    return failuresOf(host);
  }

  @Test
  void linksThatWorkAreNotNamed() {
    List<byte[]> endpoints = List.of(listen(), listen(), listen());
    for (int host = 0; host < 3; host++) {
      assertThat(call(host, endpoints)).isEmpty();
    }
  }

  @Test
  void aCallerWithoutTheSecretIsDropped() throws IOException {
    byte[] own = listen();
    InetSocketAddress other = Endpoint.decode(ByteBuffer.wrap(listen())).address();
    byte[] guessed = new Endpoint(other, Secrets.newSecret()).encode();
    assertThat(call(0, List.of(own, guessed, listen())))
        .containsExactly(new FailedCall(1, "the connection was closed"));
  }

  @Test
  void aListenerWithoutTheSecretIsNotBelieved() throws IOException {
    try (ServerSocket echo = new ServerSocket(0, 1, LOOPBACK)) {
      InetSocketAddress address = (InetSocketAddress) echo.getLocalSocketAddress();
      byte[] endpoint = new Endpoint(address, Secrets.newSecret()).encode();
      List<byte[]> endpoints = List.of(listen(), endpoint);
      probers.get(0).onRequest(new LinkProbeRequest(0, endpoints));
      try (Socket caller = echo.accept()) {
        caller.getInputStream().transferTo(caller.getOutputStream());
      }
      assertThat(failuresOf(0))
          .containsExactly(new FailedCall(1, "something else answers at its address"));
    }
  }

  @Test
  void onNcclItListensWhereNcclDoes() {
    Settings settings =
        Settings.read(
            Map.of(Settings.BACKEND.key(), "nccl", Settings.NETWORK_INTERFACE.key(), "nosuch0"),
            Map.of());
    assertThat(DataAddress.of(settings, Map.of("NCCL_SOCKET_IFNAME", "nosuch,lo"), "localhost"))
        .matches(InetAddress::isLoopbackAddress);
  }
}
