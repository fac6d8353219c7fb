package io.sparkcollectives.internal.transport.cpu;

import io.sparkcollectives.internal.common.Endpoint;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;

/** Lets tests in other packages put a relay in front of a rank. */
public final class BootstrapInfos {
  private BootstrapInfos() {}

  public static InetSocketAddress addressIn(byte[] bootstrapInfo) throws UnknownHostException {
    return CpuBootstrapInfo.decode(bootstrapInfo).endpoint().address();
  }

  /** The result offers no shared memory, which would take the data past the relay. */
  public static byte[] redirected(byte[] bootstrapInfo, InetSocketAddress to)
      throws UnknownHostException {
    byte[] secret = CpuBootstrapInfo.decode(bootstrapInfo).endpoint().secret();
    return new CpuBootstrapInfo(new Endpoint(to, secret), false).encode();
  }
}
