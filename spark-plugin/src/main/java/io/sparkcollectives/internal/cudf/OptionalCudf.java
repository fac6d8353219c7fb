package io.sparkcollectives.internal.cudf;

import io.sparkcollectives.internal.accelerator.Accelerator;
import io.sparkcollectives.internal.columnar.DeviceBatch;
import io.sparkcollectives.internal.memory.Arena;
import io.sparkcollectives.internal.reduce.DeviceReducer;
import java.io.IOException;
import java.io.InputStream;
import java.util.Iterator;
import java.util.Optional;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The entry point of this package for code that must also run without cuDF's jar. */
public final class OptionalCudf {
  private static final Logger LOG = LoggerFactory.getLogger(OptionalCudf.class);
  private static final boolean PRESENT =
      OptionalCudf.class.getResource("/ai/rapids/cudf/Table.class") != null;
  private static final AtomicBoolean WARNED = new AtomicBoolean();

  private OptionalCudf() {}

  /** Returns whether a rank has a GPU and cuDF's jar. It does not load cuDF, which is slow. */
  public static boolean isAvailable(Arena arena) {
    return !arena.device().isHost() && PRESENT;
  }

  /** Says, once a process, that a rank with a GPU works on the host for want of cuDF. */
  public static void warnIfMissing(Arena arena) {
    if (!arena.device().isHost() && !PRESENT && !WARNED.getAndSet(true)) {
      LOG.warn(
          "cuDF is not on this executor's classpath, so rows are reduced on the host."
              + " The collectives still run on NCCL. Pass the ai.rapids:cudf jar in the same way"
              + " as this library's to use the GPU for all of it.");
    }
  }

  /** Returns the version of cuDF's jar, or nothing if there is none. It does not load cuDF. */
  public static Optional<String> version() {
    if (!PRESENT) {
      return Optional.empty();
    }
    Properties build = new Properties();
    try (InputStream in =
        OptionalCudf.class.getResourceAsStream("/cudf-java-version-info.properties")) {
      if (in != null) {
        build.load(in);
      }
    } catch (IOException e) {
      LOG.warn("Cannot read cuDF's version.", e);
    }
    return Optional.of(build.getProperty("version", "unknown"));
  }

  /** Loads cuDF if its jar is there, and throws what a rank on this GPU would. */
  public static void checkUsable(int device) {
    if (PRESENT) {
      CudfRuntime.enter(device);
    }
  }

  public static DeviceReducer reducer(Arena arena) {
    return CudfReduction.uploadingTo(arena);
  }

  /** Returns whether the batches of an Accelerator, which must be loaded, can be taken over. */
  public static boolean takesAcceleratorBatches() {
    return PRESENT && Accelerator.fits();
  }

  /** Takes over a task's batches of numbers, and arrays of them, from the Accelerator. */
  public static Iterator<DeviceBatch> takeOver(Iterator<ColumnarBatch> batches, StructType schema) {
    return new AcceleratorInput(batches, schema);
  }
}
