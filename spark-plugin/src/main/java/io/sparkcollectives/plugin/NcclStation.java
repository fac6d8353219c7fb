package io.sparkcollectives.plugin;

import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.memory.Device;
import io.sparkcollectives.memory.cuda.CudaDevice;
import io.sparkcollectives.memory.cuda.CudaRuntime;
import io.sparkcollectives.transport.Transport;
import io.sparkcollectives.transport.nccl.NcclLibrary;
import io.sparkcollectives.transport.nccl.NcclTransport;
import java.net.InetAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A GPU and NCCL. */
final class NcclStation implements Station {
  private static @Nullable List<String> uuids;

  private final CudaDevice device;
  private final String gpu;

  /**
   * Takes the GPU that Spark gave the task.
   *
   * @param address Spark's name for the GPU, or null where Spark hands out none
   * @param localRank picks the GPU if there is no address
   */
  NcclStation(@Nullable String address, int localRank, Settings settings, InetAddress network) {
    List<String> visible = load();
    configure(settings, network);
    int ordinal =
        address == null
            ? localRank % visible.size()
            : GpuAddresses.toOrdinal(address, System.getenv("CUDA_VISIBLE_DEVICES"), visible);
    device = new CudaDevice(ordinal);
    gpu = nameOf(visible.get(ordinal));
  }

  /** Returns what {@link #gpu} does for the GPU with this UUID. */
  static String nameOf(String uuid) {
    return uuid + NcclLibrary.environment(NcclVariables.HOST_ID).map(id -> " of " + id).orElse("");
  }

  static int countGpus() {
    return load().size();
  }

  /** Loads NCCL and CUDA, and returns the UUIDs of the visible GPUs. */
  static synchronized List<String> load() {
    if (uuids == null) {
      try {
        NcclLibrary.load();
        uuids = CudaRuntime.uuids();
      } catch (LinkageError e) {
        throw new TransportException(explain(e), e);
      }
    }
    return uuids;
  }

  private static String explain(LinkageError error) {
    if (error.getCause() instanceof ClassNotFoundException) {
      return "JavaCPP's CUDA classes are missing. Use the -bundle jar, which has them: " + error;
    }
    return ("NCCL (libnccl.so.2) or the CUDA 13 runtime (libcudart.so.13) cannot be loaded. Install"
            + " them on this host and put them on its library path, or set %s=cpu: %s")
        .formatted(Settings.BACKEND.key(), error);
  }

  /** Sets the variables that this process lacks. NCCL reads them on its first use. */
  private static synchronized void configure(Settings settings, InetAddress network) {
    NcclVariables.checkHarmless(NcclLibrary::environment);
    Map<String, String> wanted = new HashMap<>(settings.ncclEnvironment());
    Networks.interfaceOf(network)
        .ifPresent(name -> wanted.putIfAbsent(NcclVariables.SOCKET_INTERFACE, "=" + name));
    wanted.forEach(
        (name, value) -> {
          if (NcclLibrary.environment(name).isEmpty()) {
            NcclLibrary.setEnvironment(name, value);
          }
        });
  }

  @Override
  public Device device() {
    return device;
  }

  @Override
  public String gpu() {
    return gpu;
  }

  @Override
  public Transport open(int rank, int size) {
    return new NcclTransport(device, rank, size);
  }
}
