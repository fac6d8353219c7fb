package io.sparkcollectives.internal.network;

import static java.util.stream.Collectors.joining;

import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.internal.conf.Settings;
import java.io.IOException;
import java.net.Inet4Address;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.util.Comparator;
import java.util.Optional;
import java.util.stream.Stream;

/** Chooses the network on which ranks meet. */
public final class NetworkInterfaces {
  private NetworkInterfaces() {}

  /**
   * Returns the address of the first of the comma-separated interfaces that has one here, or if
   * none is named {@code host}'s. Hosts need not have the same names for one network.
   */
  public static InetAddress addressOf(String interfaceNames, String host) {
    try {
      if (interfaceNames.isEmpty()) {
        return InetAddress.getByName(host);
      }
      for (String name : interfaceNames.split(",", -1)) {
        Optional<InetAddress> found = preferredAddress(name.strip());
        if (found.isPresent()) {
          return found.get();
        }
      }
      throw new TransportException(
          "%s is \"%s\", but this host has no such interface with an address. It has: %s."
              .formatted(
                  Settings.NETWORK_INTERFACE.key(),
                  interfaceNames,
                  NetworkInterface.networkInterfaces()
                      .map(NetworkInterface::getName)
                      .collect(joining(", "))));
    } catch (IOException e) {
      throw new TransportException(
          "Cannot find this host's address: %s. Set %s."
              .formatted(e.getMessage(), Settings.NETWORK_INTERFACE.key()),
          e);
    }
  }

  private static Optional<InetAddress> preferredAddress(String interfaceName)
      throws SocketException {
    return Stream.ofNullable(NetworkInterface.getByName(interfaceName))
        .flatMap(NetworkInterface::inetAddresses)
        .filter(address -> address instanceof Inet4Address || !address.isLinkLocalAddress())
        .min(Comparator.comparing(address -> address instanceof Inet6Address));
  }

  public static Optional<String> interfaceOf(InetAddress address) {
    try {
      return Optional.ofNullable(NetworkInterface.getByInetAddress(address))
          .map(NetworkInterface::getName);
    } catch (SocketException e) {
      return Optional.empty();
    }
  }
}
