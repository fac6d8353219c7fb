package io.sparkcollectives.plugin;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.cudf.CudfSupport;
import io.sparkcollectives.memory.cuda.CudaDevice;
import io.sparkcollectives.memory.cuda.CudaRuntime;
import io.sparkcollectives.plugin.Readiness.Gpu;
import io.sparkcollectives.plugin.Readiness.Network;
import io.sparkcollectives.plugin.Readiness.Obstacle;
import io.sparkcollectives.plugin.Readiness.Step;
import io.sparkcollectives.plugin.Readiness.Versions;
import io.sparkcollectives.transport.nccl.NcclLibrary;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Supplier;

/** Takes the steps by which a rank gets ready, outside any group, and notes those that fail. */
public final class Rehearsal {
  private final List<Obstacle> obstacles = new ArrayList<>();

  private Rehearsal() {}

  /**
   * Rehearses in this process. On the CPU backend it loads no native library.
   *
   * @param host Spark's name for this host
   * @param gpuAddresses Spark's names for the GPUs that it gave this executor
   */
  public static Readiness run(Settings settings, String host, List<String> gpuAddresses) {
    return new Rehearsal().rehearse(settings, host, gpuAddresses);
  }

  private Readiness rehearse(Settings settings, String host, List<String> gpuAddresses) {
    Network network =
        attempt(Step.FIND_INTERFACE, () -> findNetwork(settings, host)).orElse(Network.NONE);
    if (settings.backend() == Backend.CPU) {
      return new Readiness(network, Versions.NONE, List.of(), Map.of(), obstacles);
    }
    Map<String, String> variables = new TreeMap<>(settings.ncclEnvironment());
    attempt(Step.CHECK_VARIABLES, () -> new NcclVariables(Map.of(), System.getenv()).forExecutors())
        .ifPresent(variables::putAll);
    // Before the versions: only the first try to load a library says why it failed.
    List<Gpu> gpus =
        attempt(Step.LOAD_LIBRARIES, NcclSetup::load)
            .map(visible -> takeGpus(gpuAddresses, visible))
            .orElse(List.of());
    Versions versions =
        new Versions(
            orEmpty(() -> CudaRuntime.version()),
            orEmpty(() -> NcclLibrary.version()),
            CudfSupport.version().orElse(""));
    return new Readiness(network, versions, gpus, variables, obstacles);
  }

  private static Network findNetwork(Settings settings, String host) {
    InetAddress address = Networks.addressOf(settings.networkInterface(), host);
    return new Network(
        Networks.interfaceOf(address).orElse(""),
        address.getHostAddress(),
        address.isLoopbackAddress());
  }

  private List<Gpu> takeGpus(List<String> addresses, List<String> visible) {
    String mask = System.getenv("CUDA_VISIBLE_DEVICES");
    List<Gpu> gpus = new ArrayList<>();
    for (String address : addresses.isEmpty() ? visible : addresses) {
      attempt(Step.TAKE_GPU, () -> takeGpu(GpuAddresses.toOrdinal(address, mask, visible), visible))
          .ifPresent(gpus::add);
    }
    return gpus;
  }

  private Gpu takeGpu(int ordinal, List<String> visible) {
    long free;
    CudaDevice device = new CudaDevice(ordinal);
    try {
      free = device.memory().available();
    } finally {
      device.close();
    }
    attempt(
        Step.LOAD_CUDF,
        () -> {
          CudfSupport.checkUsable(ordinal);
          return true;
        });
    return new Gpu(NcclStation.nameOf(visible.get(ordinal)), CudaRuntime.model(ordinal), free);
  }

  private <T> Optional<T> attempt(Step step, Supplier<T> action) {
    try {
      return Optional.of(action.get());
    } catch (RuntimeException | LinkageError e) {
      obstacles.add(new Obstacle(step, explain(e)));
      return Optional.empty();
    }
  }

  /** JavaCPP blames its own wrapper. The library that is really missing is named in the cause. */
  private static String explain(Throwable error) {
    Throwable root = error;
    while (root.getCause() != null) {
      root = root.getCause();
    }
    String message =
        error instanceof LinkageError || error.getMessage() == null
            ? error + (error.getCause() == null ? "" : ": " + error.getCause())
            : error.getMessage();
    if (root instanceof UnsatisfiedLinkError && root.getMessage() != null) {
      // Paths differ between executors, whose messages would then not fold into one.
      String missing = root.getMessage().replaceFirst("^/\\S+: ", "");
      return message.replace(String.valueOf(error.getCause()), missing);
    }
    return message;
  }

  /** Takes a lambda, as a method reference would link its class outside the {@code try}. */
  private static String orEmpty(Supplier<String> version) {
    try {
      return version.get();
    } catch (TransportException | LinkageError e) {
      // The step that loads the libraries has noted why.
      return "";
    }
  }
}
