package io.sparkcollectives.testing;

import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.SparkPlugin;
import org.jspecify.annotations.Nullable;

/** A plugin that is its own executor's half, and has none on the driver. */
public abstract class ExecutorOnlyPlugin implements SparkPlugin, ExecutorPlugin {
  @Override
  public final @Nullable DriverPlugin driverPlugin() {
    return null;
  }

  @Override
  public final ExecutorPlugin executorPlugin() {
    return this;
  }
}
