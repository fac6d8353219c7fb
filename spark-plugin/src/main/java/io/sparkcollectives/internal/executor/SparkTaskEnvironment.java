package io.sparkcollectives.internal.executor;

import io.sparkcollectives.api.RankLostException;
import io.sparkcollectives.internal.memory.Device;
import io.sparkcollectives.internal.session.TaskEnvironment;
import java.io.IOException;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.spark.TaskContext;
import org.apache.spark.util.ShutdownHookManager;
import org.jspecify.annotations.Nullable;
import scala.Option;

/** A Spark task, as the failure protocol sees it. */
final class SparkTaskEnvironment implements TaskEnvironment {
  private static final int MAX_CAUSES = 20;

  private final TaskContext context;
  private final ExecutorRuntime.ExecutorServices executor;
  private volatile @Nullable Device device;

  SparkTaskEnvironment(TaskContext context, ExecutorRuntime.ExecutorServices executor) {
    this.context = context;
    this.executor = executor;
  }

  void use(Device own) {
    device = own;
  }

  Optional<String> stickyError() {
    return Optional.ofNullable(device).flatMap(Device::stickyError);
  }

  @Override
  public Optional<String> cancellation() {
    Option<String> reason = context.getKillReason();
    return reason.isDefined()
        ? Optional.of("Its task was killed: " + reason.get())
        : Optional.empty();
  }

  @Override
  public boolean isRetryable(Throwable error, boolean whileLoading) {
    return context.isInterrupted()
        || ShutdownHookManager.inShutdown()
        || stickyError().isPresent()
        || Stream.iterate(error, Objects::nonNull, Throwable::getCause)
            .limit(MAX_CAUSES)
            .anyMatch(
                cause ->
                    cause instanceof RankLostException
                        || (whileLoading && (cause instanceof IOException || isPoolFull(cause))));
  }

  /** Other tasks share the RAPIDS Accelerator's pool, and may have left it by the next attempt. */
  private static boolean isPoolFull(Throwable error) {
    return error.getClass().getName().matches("com\\.nvidia\\.spark\\.rapids\\.jni\\..*OOM");
  }

  /** Spark computes lost input again only if the failed fetch is what ends the stage. */
  @Override
  public boolean mustFailFirst() {
    return context.fetchFailed().isDefined();
  }

  @Override
  public void killExecutor(String reason) {
    executor.killExecutor(reason);
  }
}
