package io.sparkcollectives.internal.cudf;

import ai.rapids.cudf.Cuda;
import ai.rapids.cudf.DeviceMemoryBuffer;
import ai.rapids.cudf.NativeDepsLoader;
import ai.rapids.cudf.Rmm;
import io.sparkcollectives.internal.common.NativeLoading;

/**
 * Readies cuDF for a rank. It leaves cuDF's memory manager alone: without a pool cuDF allocates
 * from CUDA, and making one would bind the whole process to one GPU.
 */
public final class CudfRuntime {
  private static volatile boolean loaded;

  private CudfRuntime() {}

  /** Loads cuDF, and points this thread's use of it at a GPU. */
  public static void enter(int device) {
    if (device < 0) {
      throw new IllegalStateException(
          "cuDF needs a GPU, but this group runs on the CPU backend. Give the executors GPUs, or"
              + " use Shard.column and Buffer, which work on both backends.");
    }
    // The loader only logs its failure.
    if (!loaded && !NativeLoading.shielded(NativeDepsLoader::libraryLoaded)) {
      throw new IllegalStateException(
          "cuDF's native library did not load; this executor's log has the cause. Use the cuDF jar"
              + " for this host's CUDA version, and give java.io.tmpdir 1 GiB of room.");
    }
    loaded = true;
    if (Rmm.isInitialized() && Cuda.getDevice() != device) {
      throw new IllegalStateException(
          ("This rank has GPU %d, but cuDF's memory pool in this executor is on GPU %d. Give each"
                  + " executor one GPU: spark.executor.resource.gpu.amount=1.")
              .formatted(device, Cuda.getDevice()));
    }
    Cuda.setDevice(device);
  }

  /** Returns a view for cuDF of a rank's device memory. Closing it frees nothing. */
  static DeviceMemoryBuffer borrow(io.sparkcollectives.api.Buffer buffer) {
    return DeviceMemoryBuffer.fromRmm(buffer.address(), buffer.count() * buffer.type().bytes(), 0);
  }

  /** Waits for cuDF's work, after which the memory that it borrowed may be reused. */
  public static void finishWork() {
    Cuda.DEFAULT_STREAM.sync();
  }
}
