package io.sparkcollectives.examples.cuda;

import org.bytedeco.javacpp.Pointer;

/** An address from a communicator or a buffer, as JavaCPP takes it. It owns nothing. */
final class Address extends Pointer {
  Address(long address) {
    this.address = address;
  }
}
