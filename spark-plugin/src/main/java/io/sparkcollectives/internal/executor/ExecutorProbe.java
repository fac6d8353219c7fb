package io.sparkcollectives.internal.executor;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.internal.conf.NcclVariables;
import io.sparkcollectives.internal.conf.Settings;
import io.sparkcollectives.internal.cudf.OptionalCudf;
import io.sparkcollectives.internal.executor.ProbeResult.FailedStep;
import io.sparkcollectives.internal.executor.ProbeResult.Gpu;
import io.sparkcollectives.internal.executor.ProbeResult.Network;
import io.sparkcollectives.internal.executor.ProbeResult.SetupStep;
import io.sparkcollectives.internal.executor.ProbeResult.Versions;
import io.sparkcollectives.internal.memory.cuda.CudaDevice;
import io.sparkcollectives.internal.memory.cuda.CudaRuntime;
import io.sparkcollectives.internal.network.NetworkInterfaces;
import io.sparkcollectives.internal.transport.nccl.NcclLibrary;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;

/** Takes the steps by which a rank gets ready, outside any group, and notes those that fail. */
public final class ExecutorProbe {
  private final List<FailedStep> failedSteps = new ArrayList<>();

  private ExecutorProbe() {}

  /**
   * Probes this process. On the CPU backend it loads no native library.
   *
   * @param host Spark's name for this host
   * @param gpuAddresses Spark's names for the GPUs that it gave this executor
   */
  public static ProbeResult run(Settings settings, String host, List<String> gpuAddresses) {
    return new ExecutorProbe().probe(settings, host, gpuAddresses);
  }

  private ProbeResult probe(Settings settings, String host, List<String> gpuAddresses) {
    Network network =
        attempt(SetupStep.FIND_INTERFACE, () -> findNetwork(settings, host)).orElse(Network.NONE);
    if (settings.backend() == Backend.CPU) {
      return new ProbeResult(network, Versions.NONE, List.of(), Map.of(), failedSteps);
    }
    NcclVariables seen = new NcclVariables(Map.of(), settings.ncclVariablesIn(System.getenv()));
    Map<String, String> variables =
        attempt(SetupStep.CHECK_VARIABLES, seen::forExecutors).orElse(settings.ncclEnvironment());
    // Before the versions, whose first try would use up the reason for a failure.
    List<Gpu> gpus =
        attempt(SetupStep.LOAD_LIBRARIES, NcclLoader::load)
            .map(visible -> takeGpus(gpuAddresses, visible))
            .orElse(List.of());
    Versions versions =
        new Versions(
            orEmpty(() -> CudaRuntime.version()),
            orEmpty(() -> NcclLibrary.version()),
            orEmpty(() -> NcclLibrary.file().orElse("")),
            OptionalCudf.version().orElse(""));
    return new ProbeResult(network, versions, gpus, variables, failedSteps);
  }

  private static Network findNetwork(Settings settings, String host) {
    InetAddress address = NetworkInterfaces.addressOf(settings.networkInterface(), host);
    return new Network(
        NetworkInterfaces.interfaceOf(address).orElse(""),
        address.getHostAddress(),
        address.isLoopbackAddress());
  }

  private List<Gpu> takeGpus(List<String> addresses, List<String> visible) {
    String mask = System.getenv("CUDA_VISIBLE_DEVICES");
    List<Gpu> gpus = new ArrayList<>();
    for (String address : addresses.isEmpty() ? visible : addresses) {
      attempt(
              SetupStep.TAKE_GPU,
              () -> takeGpu(GpuResourceAddresses.toOrdinal(address, mask, visible), visible))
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
        SetupStep.LOAD_CUDF,
        () -> {
          OptionalCudf.checkUsable(ordinal);
          return true;
        });
    return new Gpu(NcclLoader.gpuName(visible.get(ordinal)), CudaRuntime.model(ordinal), free);
  }

  private <T> Optional<T> attempt(SetupStep step, Supplier<T> action) {
    try {
      return Optional.of(action.get());
    } catch (RuntimeException | LinkageError e) {
      failedSteps.add(new FailedStep(step, explain(e)));
      return Optional.empty();
    }
  }

  private static String explain(Throwable error) {
    return error instanceof LinkageError || error.getMessage() == null
        ? error + (error.getCause() == null ? "" : ": " + error.getCause())
        : error.getMessage();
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
