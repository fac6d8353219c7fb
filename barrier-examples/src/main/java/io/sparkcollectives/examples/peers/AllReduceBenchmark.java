package io.sparkcollectives.examples.peers;

import static io.sparkcollectives.examples.peers.Collective.ALL_REDUCE;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.examples.cli.Options;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A float allreduce of each size: ours, raw NCCL's or Open MPI's, and torch's. */
final class AllReduceBenchmark extends RankBenchmark {
  private static final long serialVersionUID = 1L;
  private static final List<Integer> BYTES =
      List.of(8, 1 << 10, 16 << 10, 128 << 10, 1 << 20, 4 << 20, 16 << 20, 64 << 20, 256 << 20);

  private final boolean newBuffers;
  private final @Nullable String torchPython;
  private final @Nullable String mpiPython;
  private final String directory;
  private final List<Integer> sizes;

  static Benchmark onOneBuffer(Options options) {
    return new AllReduceBenchmark("allreduce, one buffer", false, options);
  }

  static Benchmark onNewBuffers(Options options) {
    return new AllReduceBenchmark("allreduce, new buffers", true, options);
  }

  private AllReduceBenchmark(String title, boolean newBuffers, Options options) {
    super(title, options);
    this.newBuffers = newBuffers;
    torchPython = options.text("--torch").orElse(null);
    mpiPython = options.text("--mpi").orElse(null);
    directory = Benchmark.sharedDirectory(options);
    sizes = Benchmark.chosenSizes(options, BYTES);
  }

  @Override
  void measure(Communicator comm, RankTimer timer, Results results) throws IOException {
    handOutStream(comm);
    int largest = sizes.stream().reduce(8, Math::max) / Float.BYTES;
    // One sequence serves all, or the second would find the first's slices in the cache.
    var slices = newBuffers ? SliceSequence.moving(largest) : SliceSequence.fixed(largest);
    boolean onCpu = comm.backend() == Backend.CPU;
    try (Buffer pool = comm.allocate(ElementType.FLOAT32, slices.poolCount());
        RawNccl raw = RawNccl.beside(comm);
        OpenMpi mpi = onCpu && mpiPython != null ? new OpenMpi(comm, mpiPython) : null;
        Torch torch = torchPython == null ? null : new Torch(comm, torchPython, directory)) {
      var inJava = new JavaLoops(comm, raw, pool, slices);
      timer.warmUp(inJava.of(2));
      for (int bytes : sizes) {
        int count = bytes / Float.BYTES;
        List<CallLoop> loops = inJava.of(count);
        if (mpi != null) {
          loops.add(mpi.loop(slices, count));
        }
        if (torch != null) {
          loops.add(torch.loop(slices, count));
        }
        results.add(TimingTable.size(bytes), timer.measure(loops));
      }
    }
  }

  private record JavaLoops(
      Communicator comm, @Nullable RawNccl raw, Buffer pool, SliceSequence slices) {

    List<CallLoop> of(int count) {
      List<CallLoop> loops = new ArrayList<>();
      loops.add(checked(Timing.OURS, count, slice -> ALL_REDUCE.bind(comm, slice, slice)));
      if (raw != null) {
        loops.add(checked(RawNccl.NAME, count, slice -> raw.bind(ALL_REDUCE, slice, slice)));
      }
      return loops;
    }

    private CallLoop checked(String name, int count, Function<Buffer, Runnable> bind) {
      Buffer first = pool.slice(slices.next(count), count);
      ALL_REDUCE.check(name, comm, first, first, bind.apply(first));
      return CallLoop.drawingFrom(name, () -> bind.apply(pool.slice(slices.next(count), count)));
    }
  }
}
