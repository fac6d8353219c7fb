package io.sparkcollectives.internal.network;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.api.TransportException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class NetworkInterfacesTest {
  @ParameterizedTest
  @ValueSource(strings = {"lo", "nosuch0,lo", "lo,nosuch0", "nosuch0, lo,"})
  void takesTheListedInterfaceThatThisHostHas(String names) {
    assertThat(NetworkInterfaces.addressOf(names, "127.0.0.2").getHostAddress())
        .isEqualTo("127.0.0.1");
  }

  @Test
  void namesThisHostsInterfacesWhenItHasNoneOfTheList() {
    assertThatThrownBy(() -> NetworkInterfaces.addressOf("nosuch0,nosuch1", "127.0.0.2"))
        .isInstanceOf(TransportException.class)
        .hasMessageContaining("spark.collectives.networkInterface is \"nosuch0,nosuch1\"")
        .hasMessageFindingMatch("It has: .*\\blo\\b");
  }
}
