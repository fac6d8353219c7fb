package io.sparkcollectives.plugin;

import io.sparkcollectives.group.Host;
import io.sparkcollectives.group.RankLostException;
import io.sparkcollectives.memory.Device;
import java.io.IOException;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.spark.TaskContext;
import org.apache.spark.util.ShutdownHookManager;
import org.jspecify.annotations.Nullable;
import scala.Option;

/** A Spark task, as the failure protocol sees it. */
final class TaskHost implements Host {
  private static final int MAX_CAUSES = 20;

  private final TaskContext context;
  private final ExecutorRuntime.Running executor;
  private volatile @Nullable Device device;

  TaskHost(TaskContext context, ExecutorRuntime.Running executor) {
    this.context = context;
    this.executor = executor;
  }

  void use(Device own) {
    device = own;
  }

  Optional<String> lastingDamage() {
    return Optional.ofNullable(device).flatMap(Device::lastingDamage);
  }

  @Override
  public Optional<String> cancellation() {
    Option<String> reason = context.getKillReason();
    return reason.isDefined()
        ? Optional.of("Its task was killed: " + reason.get())
        : Optional.empty();
  }

  @Override
  public boolean isWorthRetrying(Throwable error, boolean whileLoading) {
    return context.isInterrupted()
        || ShutdownHookManager.inShutdown()
        || lastingDamage().isPresent()
        || Stream.iterate(error, Objects::nonNull, Throwable::getCause)
            .limit(MAX_CAUSES)
            .anyMatch(
                cause ->
                    cause instanceof RankLostException
                        || (whileLoading && cause instanceof IOException));
  }

  /** Spark computes lost input again only if the failed fetch is what ends the stage. */
  @Override
  public boolean mustFailFirst() {
    return context.fetchFailed().isDefined();
  }

  @Override
  public void condemn(String reason) {
    executor.condemn(reason);
  }
}
