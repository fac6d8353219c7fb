package io.sparkcollectives.examples.peers;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.ReduceOp;

/** A library that is called from Java, on one of the communicator's buffers. */
class InProcess implements Library {
  private final Communicator comm;
  private Buffer buffer;

  InProcess(Communicator comm) {
    this.comm = comm;
    this.buffer = comm.allocate(ElementType.FLOAT32, 0);
  }

  @Override
  public String name() {
    return Timing.OURS;
  }

  void sum(Buffer values) {
    comm.allReduce(values, ReduceOp.SUM);
  }

  @Override
  public final void prepare(int count) {
    buffer.close();
    buffer = comm.allocate(ElementType.FLOAT32, count);
    Buffer last = buffer.slice(count - 1, 1);
    last.copyFrom(new float[] {1});
    sum(buffer);
    Benchmark.check(name(), last.toFloatArray()[0], comm.size());
  }

  @Override
  public final double time(int calls) {
    long began = System.nanoTime();
    for (int i = 0; i < calls; i++) {
      sum(buffer);
    }
    return (System.nanoTime() - began) / 1e9;
  }

  @Override
  public void close() {
    buffer.close();
  }
}
