package io.sparkcollectives.transport.nccl;

import static java.util.Objects.requireNonNull;
import static org.bytedeco.cuda.global.nccl.*;

import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.TransportException;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.bytedeco.cuda.cudart.cudaHostFn_t;
import org.bytedeco.cuda.nccl.ncclConfig_t;
import org.bytedeco.cuda.nccl.ncclUniqueId;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.Loader;
import org.bytedeco.javacpp.PointerPointer;

/** The process's NCCL library: its version, environment, IDs and error codes. */
public final class NcclLibrary {
  private static final int OLDEST_VERSION = 22703;
  private static final Map<String, String> SET_HERE = new ConcurrentHashMap<>();

  /** NCCL holds a thread and a socket for each ID until it is used. */
  private static final Queue<byte[]> UNUSED_IDS = new ConcurrentLinkedQueue<>();

  private NcclLibrary() {}

  /**
   * Loads the library, and checks that it is new enough.
   *
   * @throws LinkageError if it is missing
   */
  public static void load() {
    if (versionCode() < OLDEST_VERSION) {
      throw new TransportException(
          "libnccl.so.2 is version %s. Install NCCL %s or later."
              .formatted(version(), dotted(OLDEST_VERSION)));
    }
  }

  /** Returns the version of the installed library, like {@code 2.28.3}. */
  public static String version() {
    return dotted(versionCode());
  }

  private static int versionCode() {
    int[] version = new int[1];
    check(ncclGetVersion(version), "ncclGetVersion");
    return version[0];
  }

  private static String dotted(int version) {
    return version / 10000 + "." + version / 100 % 100 + "." + version % 100;
  }

  /**
   * Sets a variable in the native environment. NCCL has no other way to be told most of its
   * settings, and reads them once: before the process's first ID or communicator.
   */
  public static void setEnvironment(String name, String value) {
    // Java cannot call putenv, but a CUDA host callback has the same shape: one pointer argument.
    try (PointerPointer<?> putenv = new PointerPointer<>(2)) {
      Loader.load(cudaHostFn_t.class);
      putenv.zero();
      putenv.put(0, requireNonNull(Loader.addressof("putenv"), "libc has no putenv"));
      BytePointer entry = new BytePointer(name + "=" + value, StandardCharsets.UTF_8);
      // The environment keeps this very string, so it is never freed.
      entry.deallocate(false);
      new cudaHostFn_t(putenv).call(entry);
    }
    SET_HERE.put(name, value);
  }

  /** Returns a variable as NCCL sees it. Java's own view does not change after start-up. */
  public static Optional<String> environment(String name) {
    return Optional.ofNullable(SET_HERE.getOrDefault(name, System.getenv(name)));
  }

  /** Takes back an ID with which no rank has connected, or will. */
  static void saveUnusedId(byte[] uniqueId) {
    UNUSED_IDS.add(uniqueId);
  }

  static byte[] takeUniqueId() {
    byte[] unused = UNUSED_IDS.poll();
    if (unused != null) {
      return unused;
    }
    try (ncclUniqueId id = new ncclUniqueId()) {
      check(ncclGetUniqueId(id), "ncclGetUniqueId");
      byte[] bytes = new byte[NCCL_UNIQUE_ID_BYTES];
      id.internal().get(bytes);
      return bytes;
    }
  }

  /** Does the work of NCCL_CONFIG_INITIALIZER, which is a macro. */
  static ncclConfig_t nonBlockingConfig() {
    int unset = Integer.MIN_VALUE;
    ncclConfig_t config = new ncclConfig_t();
    config.zero();
    return config
        .size(config.sizeof())
        .magic(NCCL_API_MAGIC)
        .version(NCCL_VERSION_CODE)
        .blocking(0)
        .cgaClusterSize(unset)
        .minCTAs(unset)
        .maxCTAs(unset)
        .splitShare(unset)
        .trafficClass(unset)
        .collnetEnable(unset)
        .CTAPolicy(unset)
        .shrinkShare(unset)
        .nvlsCTAs(unset)
        .nChannelsPerNetPeer(unset)
        .nvlinkCentricSched(unset)
        .graphUsageMode(unset)
        .numRmaCtx(unset);
  }

  /** Throws unless the call has succeeded or is in progress. */
  static void check(int status, String call) {
    if (status != ncclSuccess && status != ncclInProgress) {
      String last = ncclGetLastError(null).getString().strip();
      throw new TransportException(
          "%s failed: %s (NCCL error %d)%s"
              .formatted(
                  call,
                  ncclGetErrorString(status).getString(),
                  status,
                  last.isEmpty() ? "" : ". NCCL's last error: " + last));
    }
  }

  static int codeOf(ElementType type) {
    return switch (type) {
      case INT8 -> ncclInt8;
      case UINT8 -> ncclUint8;
      case INT32 -> ncclInt32;
      case UINT32 -> ncclUint32;
      case INT64 -> ncclInt64;
      case UINT64 -> ncclUint64;
      case FLOAT16 -> ncclFloat16;
      case BFLOAT16 -> ncclBfloat16;
      case FLOAT32 -> ncclFloat32;
      case FLOAT64 -> ncclFloat64;
    };
  }

  static int codeOf(ReduceOp op) {
    return switch (op) {
      case SUM -> ncclSum;
      case PRODUCT -> ncclProd;
      case MIN -> ncclMin;
      case MAX -> ncclMax;
      case AVG -> ncclAvg;
    };
  }
}
