package io.sparkcollectives.internal.accelerator;

import ai.rapids.cudf.Table;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Optional;
import java.util.function.Supplier;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;
import scala.Function0;

/**
 * The methods of the RAPIDS Accelerator that are used. They are called by reflection, because it
 * keeps them in a class loader of its own for each release of Spark.
 */
final class AcceleratorApi {
  private static final String PACKAGE = "com.nvidia.spark.rapids.";

  /** Spilled before anything that a query is about to use. */
  private static final long SPILL_PRIORITY = 0;

  private static final Optional<AcceleratorApi> FOUND = load();

  private final ClassLoader loader;
  private final Object semaphore;
  private final Method acquire;
  private final Method release;
  private final Method withRetry;
  private final Method makeSpillable;
  private final Method unspill;
  private final Method tableOf;

  private AcceleratorApi() throws ReflectiveOperationException {
    loader =
        (ClassLoader)
            Class.forName(PACKAGE + "ShimLoader").getMethod("getShimClassLoader").invoke(null);
    semaphore = type("GpuSemaphore$").getField("MODULE$").get(null);
    acquire = semaphore.getClass().getMethod("acquireIfNecessary", TaskContext.class);
    release = semaphore.getClass().getMethod("releaseIfNecessary", TaskContext.class);
    withRetry = type("RmmRapidsRetryIterator").getMethod("withRetryNoSplit", Function0.class);
    Class<?> spillable = type("SpillableColumnarBatch");
    makeSpillable = spillable.getMethod("apply", ColumnarBatch.class, long.class);
    unspill = spillable.getMethod("getColumnarBatch");
    tableOf = type("GpuColumnVector").getMethod("from", ColumnarBatch.class);
  }

  private Class<?> type(String name) throws ClassNotFoundException {
    return Class.forName(PACKAGE + name, false, loader);
  }

  private static Optional<AcceleratorApi> load() {
    try {
      return Optional.of(new AcceleratorApi());
    } catch (ReflectiveOperationException | LinkageError e) {
      LoggerFactory.getLogger(AcceleratorApi.class)
          .warn(
              "This RAPIDS Accelerator lacks what is needed to take its batches, so ranks read"
                  + " them as rows. Use its release 26.08, passed in the same way as this library.",
              e);
      return Optional.empty();
    }
  }

  /** Call it only where the Accelerator's plugin is loaded. */
  static Optional<AcceleratorApi> find() {
    return FOUND;
  }

  void acquireSemaphore(@Nullable TaskContext task) {
    call(acquire, semaphore, task);
  }

  void releaseSemaphore(@Nullable TaskContext task) {
    call(release, semaphore, task);
  }

  @SuppressWarnings("unchecked")
  <T> T withRetry(Supplier<T> work) {
    Function0<T> attempt = work::get;
    return (T) call(withRetry, null, attempt);
  }

  AutoCloseable makeSpillable(ColumnarBatch batch) {
    return (AutoCloseable) call(makeSpillable, null, batch, SPILL_PRIORITY);
  }

  ColumnarBatch unspill(AutoCloseable spillable) {
    return (ColumnarBatch) call(unspill, spillable);
  }

  Table tableOf(ColumnarBatch batch) {
    return (Table) call(tableOf, null, batch);
  }

  private static Object call(Method method, @Nullable Object target, @Nullable Object... args) {
    try {
      return method.invoke(target, args);
    } catch (InvocationTargetException e) {
      // Its retries and Spark's kills go by the class of the exception.
      Platform.throwException(e.getCause());
      throw new AssertionError(e);
    } catch (IllegalAccessException e) {
      throw new LinkageError(method.toString(), e);
    }
  }
}
