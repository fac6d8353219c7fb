package io.sparkcollectives.api;

/** What carries a group's data. All ranks of a group use the same one. */
public enum Backend {
  /** Buffers are in GPU memory, and NCCL moves them. */
  NCCL,
  /** Buffers are in host memory, and travel over TCP or, within a host, through shared memory. */
  CPU
}
