package io.sparkcollectives.testing;

import io.sparkcollectives.internal.conf.NcclVariables;
import io.sparkcollectives.internal.transport.nccl.ProcessEnvironment;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.spark.SparkConf;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.api.plugin.SparkPlugin;
import org.jspecify.annotations.Nullable;

/**
 * Lets all executors of a {@code local-cluster} use this host's first GPU. NCCL refuses two ranks
 * on one GPU of one host, so each executor poses as a host of its own, unless NCCL is told to
 * share.
 */
public final class SharedGpu implements SparkPlugin {
  private static final String FIRST_GPU =
      """
      [{"id": {"componentName": "spark.worker", "resourceName": "gpu"}, "addresses": ["0"]}]
      """;

  /** The settings with which a worker hands out that GPU. */
  public static final Map<String, String> WORKER =
      Map.of(
          "spark.worker.resource.gpu.amount", "1", "spark.worker.resourcesFile", resourcesFile());

  static SparkConf configure(SparkConf conf) {
    if (!"1".equals(System.getenv(NcclVariables.SHARE_GPU))) {
      conf.set("spark.plugins", SharedGpu.class.getName() + "," + conf.get("spark.plugins"));
    }
    WORKER.forEach(conf::set);
    return conf.set("spark.executor.resource.gpu.amount", "1")
        .set("spark.task.resource.gpu.amount", "1")
        .setExecutorEnv("NCCL_IB_DISABLE", "1");
  }

  private static String resourcesFile() {
    try {
      Path file = Files.writeString(Files.createTempFile("gpu", ".json"), FIRST_GPU);
      file.toFile().deleteOnExit();
      return file.toString();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public @Nullable DriverPlugin driverPlugin() {
    return null;
  }

  @Override
  public ExecutorPlugin executorPlugin() {
    return new ExecutorPlugin() {
      @Override
      public void init(PluginContext context, Map<String, String> extraConf) {
        ProcessEnvironment.set("NCCL_HOSTID", "executor-" + context.executorID());
      }
    };
  }
}
