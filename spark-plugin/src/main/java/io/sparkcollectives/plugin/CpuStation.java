package io.sparkcollectives.plugin;

import io.sparkcollectives.memory.Device;
import io.sparkcollectives.memory.HostDevice;
import io.sparkcollectives.transport.Transport;
import io.sparkcollectives.transport.tcp.TcpTransport;
import java.net.InetAddress;

/** Host memory and TCP. */
final class CpuStation implements Station {
  private final Device device = new HostDevice();
  private final InetAddress address;
  private final boolean sharesMemory;

  CpuStation(InetAddress address, boolean sharesMemory) {
    this.address = address;
    this.sharesMemory = sharesMemory;
  }

  @Override
  public Device device() {
    return device;
  }

  @Override
  public String gpu() {
    return "";
  }

  @Override
  public Transport open(int rank, int size) {
    return new TcpTransport(address, rank, size, sharesMemory);
  }
}
