package io.sparkcollectives.transport.tcp;

import java.net.InetSocketAddress;
import java.net.UnknownHostException;

/** Lets tests in other packages put a relay in front of a rank. */
public final class Cards {
  private Cards() {}

  public static InetSocketAddress addressIn(byte[] card) throws UnknownHostException {
    return Card.decode(card).address();
  }

  /** The card offers no shared memory, which would take the data past the relay. */
  public static byte[] redirected(byte[] card, InetSocketAddress to) throws UnknownHostException {
    return new Card(to, Card.decode(card).secret(), false).encode();
  }
}
