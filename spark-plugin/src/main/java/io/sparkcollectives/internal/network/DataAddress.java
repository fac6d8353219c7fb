package io.sparkcollectives.internal.network;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.internal.conf.InterfacePattern;
import io.sparkcollectives.internal.conf.NcclVariables;
import io.sparkcollectives.internal.conf.Settings;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.util.Comparator;
import java.util.Map;
import java.util.Optional;

/** Finds the address over which a rank's data travels. The user may choose one for NCCL alone. */
public final class DataAddress {
  private DataAddress() {}

  public static InetAddress of(Settings settings, Map<String, String> environment, String host) {
    Map<String, String> variables =
        settings.backend() == Backend.NCCL ? settings.ncclVariablesIn(environment) : Map.of();
    String name =
        Optional.ofNullable(variables.get(NcclVariables.SOCKET_INTERFACE))
            .flatMap(pattern -> firstMatching(new InterfacePattern(pattern)))
            .orElse(settings.networkInterface());
    return NetworkInterfaces.addressOf(name, host);
  }

  private static Optional<String> firstMatching(InterfacePattern pattern) {
    try {
      return NetworkInterface.networkInterfaces()
          .filter(each -> each.inetAddresses().anyMatch(address -> !address.isLinkLocalAddress()))
          .sorted(Comparator.comparingInt(NetworkInterface::getIndex))
          .map(NetworkInterface::getName)
          .filter(pattern::matches)
          .findFirst();
    } catch (SocketException e) {
      throw new UncheckedIOException(e);
    }
  }
}
