package io.sparkcollectives.testing.hosts;

import io.sparkcollectives.testing.Namespaces;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.LinkedHashMap;
import java.util.Map;

/** Hosts that two bridges join, and the faults of their links. A fault hits both networks. */
public final class Network implements AutoCloseable {
  /** The host of this JVM, of the master and of the bridges. */
  public static final String DRIVER = "driver";

  private static final String FIREWALL =
      """
      nft add table ip faults
      nft add chain ip faults input '{ type filter hook input priority 0; }'
      """;

  private final Map<String, Host> hosts = new LinkedHashMap<>();
  private final Host driver = Host.ofThisProcess(DRIVER, 1);
  private final Path hostsFile;

  /** A JVM can have one at a time. */
  Network(Path directory) throws IOException {
    Namespaces.requireOwn();
    driver.run("command -v nft || { echo 'These tests need nftables.'; false; }");
    hostsFile = Files.writeString(directory.resolve("hosts"), "127.0.0.1 localhost\n");
    driver.run(
        """
        ip link add spark type bridge
        ip link add data type bridge
        mount --bind '%s' /etc/hosts
        """
            .formatted(hostsFile));
    configure(driver, "spark", "data");
  }

  Host add(HostSpec spec) throws IOException {
    Host host = Host.create(spec.name(), hosts.size() + 1);
    plug(host, spec.sparkInterface(), "spark");
    plug(host, spec.dataInterface(), "data");
    configure(host, spec.sparkInterface(), spec.dataInterface());
    host.run("mount -t tmpfs -o size=%dm shm /dev/shm".formatted(spec.sharedMemoryMiB()));
    return host;
  }

  private void plug(Host host, String interfaceName, String bridge) {
    String port = bridge + "-" + host.pid();
    driver.run(
        """
        ip link add %s type veth peer name %s netns %d
        ip link set %s master %s up
        """
            .formatted(port, interfaceName, host.pid(), port, bridge));
  }

  private void configure(Host host, String sparkInterface, String dataInterface)
      throws IOException {
    hosts.put(host.name(), host);
    Files.writeString(
        hostsFile, host.sparkAddress() + " " + host.name() + "\n", StandardOpenOption.APPEND);
    host.run("hostname " + host.name() + "; ip link set lo up");
    String address = "ip address add %1$s/24 dev %2$s; ip link set %2$s up";
    host.run(address.formatted(host.sparkAddress(), sparkInterface));
    host.run(address.formatted(host.dataAddress(), dataInterface));
    host.run(FIREWALL);
  }

  public Host host(String name) {
    Host host = hosts.get(name);
    if (host == null) {
      throw new IllegalArgumentException(name + " is not one of " + hosts.keySet());
    }
    return host;
  }

  /** Drops all packets between {@code name} and each of {@code peers}, in silence. */
  public void cut(String name, String... peers) {
    filter(name, peers, "drop");
  }

  /** Answers all TCP between {@code name} and each of {@code peers} with a reset. */
  public void reset(String name, String... peers) {
    // The resets themselves must get through.
    filter(name, peers, "tcp flags '&' rst == 0 reject with tcp reset");
  }

  private void filter(String name, String[] peers, String rule) {
    for (String peer : peers) {
      filterInput(host(name), host(peer), rule);
      filterInput(host(peer), host(name), rule);
    }
  }

  private static void filterInput(Host at, Host from, String rule) {
    at.run(
        "nft add rule ip faults input ip saddr '{ %s, %s }' %s"
            .formatted(from.sparkAddress(), from.dataAddress(), rule));
  }

  /** Ends a host with all of its processes. Its address then answers nothing. */
  public void remove(String name) throws IOException {
    host(name).destroy();
    hosts.remove(name);
  }

  /** Ends all faults. */
  public void heal() {
    hosts.values().forEach(host -> host.run("nft flush chain ip faults input"));
  }

  @Override
  public void close() throws IOException {
    for (Host host : hosts.values()) {
      host.destroy();
    }
    driver.run(
        """
        nft delete table ip faults
        ip link delete spark
        ip link delete data
        umount /etc/hosts
        hostname localhost
        """);
  }
}
