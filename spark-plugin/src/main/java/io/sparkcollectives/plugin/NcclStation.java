package io.sparkcollectives.plugin;

import io.sparkcollectives.memory.Device;
import io.sparkcollectives.memory.cuda.CudaDevice;
import io.sparkcollectives.transport.Transport;
import io.sparkcollectives.transport.nccl.NcclEnvironment;
import io.sparkcollectives.transport.nccl.NcclTransport;
import io.sparkcollectives.transport.nccl.Shelf;
import java.net.InetAddress;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A GPU and NCCL. */
final class NcclStation implements Station {

  private final CudaDevice device;
  private final String gpu;
  private final Shelf.Place shelf;

  /**
   * Takes the GPU that Spark gave the task.
   *
   * @param address Spark's name for the GPU, or null where Spark hands out none
   * @param localRank picks the GPU if there is no address
   */
  NcclStation(
      @Nullable String address,
      int localRank,
      Settings settings,
      InetAddress network,
      Shelf shelf) {
    List<String> visible = NcclSetup.load();
    NcclSetup.configure(settings, network);
    int ordinal =
        address == null
            ? localRank % visible.size()
            : GpuAddresses.toOrdinal(address, System.getenv("CUDA_VISIBLE_DEVICES"), visible);
    device = new CudaDevice(ordinal);
    gpu = nameOf(visible.get(ordinal));
    this.shelf = shelf.of(ordinal, settings.keepCommunicator());
  }

  /** Returns what {@link #gpu} does for the GPU with this UUID. */
  static String nameOf(String uuid) {
    return uuid + NcclEnvironment.get(NcclVariables.HOST_ID).map(id -> " of " + id).orElse("");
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
    return new NcclTransport(device, rank, size, shelf);
  }
}
