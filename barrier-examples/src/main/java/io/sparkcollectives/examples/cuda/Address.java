package io.sparkcollectives.examples.cuda;

import org.bytedeco.javacpp.Pointer;

/** An address from a communicator or a buffer, as JavaCPP takes it. It owns nothing. */
public final class Address extends Pointer {
  public Address(long address) {
    this.address = address;
  }
}
