package io.sparkcollectives.internal.executor;

import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.internal.common.NativeLoading;
import io.sparkcollectives.internal.conf.NcclVariables;
import io.sparkcollectives.internal.conf.Settings;
import io.sparkcollectives.internal.memory.cuda.CudaDevice;
import io.sparkcollectives.internal.memory.cuda.CudaRuntime;
import io.sparkcollectives.internal.network.NetworkInterfaces;
import io.sparkcollectives.internal.transport.nccl.CommunicatorCache;
import io.sparkcollectives.internal.transport.nccl.NcclLibrary;
import io.sparkcollectives.internal.transport.nccl.NcclTransport;
import io.sparkcollectives.internal.transport.nccl.ProcessEnvironment;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Loads and configures NCCL and CUDA, once in a process, and gives each rank its GPU. */
public final class NcclLoader {
  private static final Logger LOG = LoggerFactory.getLogger(NcclLoader.class);

  private static @Nullable List<String> uuids;

  /** Only the first try to load a class says why it failed. */
  private static @Nullable String linkageError;

  private NcclLoader() {}

  public static int countGpus() {
    return load().size();
  }

  /**
   * Takes the GPU that Spark gave the task.
   *
   * @param address Spark's name for the GPU, or null where Spark hands out none
   * @param localRank picks the GPU if there is no address
   * @param ownGpus how many Spark gave this executor
   */
  static BackendContext open(
      @Nullable String address,
      int localRank,
      int ownGpus,
      Settings settings,
      InetAddress network,
      CommunicatorCache cache) {
    List<String> visible = load();
    configure(settings, network, ownGpus);
    int ordinal =
        address == null
            ? localRank % visible.size()
            : GpuResourceAddresses.toOrdinal(
                address, System.getenv("CUDA_VISIBLE_DEVICES"), visible);
    CudaDevice device = new CudaDevice(ordinal);
    CommunicatorCache.GpuSlot slot = cache.of(ordinal, settings.keepCommunicator());
    return new BackendContext(
        device,
        gpuName(visible.get(ordinal)),
        ProcessEnvironment.get(NcclVariables.SHARE_GPU).equals(Optional.of("1")),
        (rank, size) -> new NcclTransport(device, rank, size, slot));
  }

  /** Returns {@link BackendContext#gpu} for the GPU with this UUID. */
  static String gpuName(String uuid) {
    return uuid + ProcessEnvironment.get(NcclVariables.HOST_ID).map(id -> " of " + id).orElse("");
  }

  /** Loads NCCL and CUDA, and returns the UUIDs of the visible GPUs. */
  static synchronized List<String> load() {
    if (uuids == null) {
      try {
        uuids =
            NativeLoading.shielded(
                () -> {
                  NcclLibrary.load();
                  return CudaRuntime.uuids();
                });
      } catch (LinkageError e) {
        linkageError = linkageError == null ? LoadErrors.explain(e) : linkageError;
        throw new TransportException(linkageError, e);
      } catch (TransportException e) {
        throw new TransportException(LoadErrors.explain(e), e);
      }
    }
    return uuids;
  }

  /** Sets the variables that this process lacks. NCCL reads them on its first use. */
  static synchronized void configure(Settings settings, InetAddress network, int ownGpus) {
    settings
        .ncclEnvironment()
        .forEach(
            (name, value) -> {
              if (!ProcessEnvironment.has(name)) {
                ProcessEnvironment.set(name, value);
              }
            });
    NcclVariables.checkHarmless(ProcessEnvironment::get);
    if (ProcessEnvironment.get(NcclVariables.SOCKET_INTERFACE).isEmpty()) {
      NetworkInterfaces.interfaceOf(network)
          .ifPresent(name -> ProcessEnvironment.set(NcclVariables.SOCKET_INTERFACE, "=" + name));
    }
    Map<String, String> isolation =
        GpuIsolation.variables(
            Path.of("/dev"), Files::isReadable, ownGpus, ProcessEnvironment::get);
    if (!isolation.isEmpty()) {
      isolation.forEach(ProcessEnvironment::set);
      LOG.warn(
          "This executor may not open its host's other GPUs, so NCCL reaches them over the network."
              + " For NVLink, give one executor all of a host's GPUs.");
    }
  }
}
