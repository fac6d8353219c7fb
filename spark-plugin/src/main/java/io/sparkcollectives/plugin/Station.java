package io.sparkcollectives.plugin;

import io.sparkcollectives.memory.Device;
import io.sparkcollectives.transport.Transport;

/** Where one rank works: its device, and its way to the other ranks. */
interface Station extends Transport.Factory {
  Device device();

  /** Returns what NCCL would take for one GPU if two ranks gave it, or nothing on the CPU. */
  String gpu();
}
