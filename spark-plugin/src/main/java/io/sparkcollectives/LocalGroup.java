package io.sparkcollectives;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.api.LocalFunction;
import io.sparkcollectives.internal.comm.LocalGroupRunner;
import io.sparkcollectives.internal.conf.Settings;
import io.sparkcollectives.internal.memory.HostDevice;
import io.sparkcollectives.internal.memory.SharedRegion;
import io.sparkcollectives.internal.rpc.SparkObjectCodec;
import io.sparkcollectives.internal.transport.cpu.CpuTransport;
import java.net.InetAddress;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntFunction;

/**
 * Runs ranks as threads, without starting Spark, for unit tests of code that takes a {@link
 * io.sparkcollectives.api.Communicator}. They use the CPU backend over loopback sockets, and fail
 * as they would in a stage. Spark's jars must be on the class path.
 */
public final class LocalGroup {
  private LocalGroup() {}

  /**
   * Runs {@code function} on each of 1 to 1,024 ranks, and returns their values in rank order. All
   * buffers are freed on return. Interrupting the calling thread ends all ranks.
   *
   * <p>If a rank throws, so does this: an unchecked exception as it is, and a checked one as the
   * cause of a {@link CollectiveException}. Nothing is retried but {@code withRecovery}'s steps.
   */
  public static <T> List<T> run(int ranks, LocalFunction<T> function) {
    return run(ranks, Map.of(), function);
  }

  /** Runs a group under {@code spark.collectives.*} settings, such as a short timeout. */
  public static <T> List<T> run(
      int ranks, Map<String, String> settings, LocalFunction<T> function) {
    Settings read = Settings.read(settings, System.getenv());
    if (read.backend() != Backend.CPU) {
      throw new IllegalArgumentException(
          "A local group has only the CPU backend. For a GPU, use Spark's local mode.");
    }
    Map<Integer, SharedRegion> regions = new ConcurrentHashMap<>();
    IntFunction<SharedRegion> regionOf =
        rank -> regions.computeIfAbsent(rank, unused -> new SharedRegion());
    return new LocalGroupRunner(
            ranks,
            read.failureConfig(),
            (rank, size) ->
                new CpuTransport(
                    InetAddress.getLoopbackAddress(),
                    rank,
                    size,
                    read.sharedMemory(),
                    regionOf.apply(rank)),
            rank -> new HostDevice(regionOf.apply(rank)),
            SparkObjectCodec.java(Thread.currentThread().getContextClassLoader()))
        .run(function);
  }
}
