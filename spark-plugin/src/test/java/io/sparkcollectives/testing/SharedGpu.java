package io.sparkcollectives.testing;

import io.sparkcollectives.internal.conf.NcclVariables;
import io.sparkcollectives.internal.transport.nccl.ProcessEnvironment;
import java.util.List;
import java.util.Map;
import org.apache.spark.SparkConf;
import org.apache.spark.api.plugin.PluginContext;

/**
 * Lets all executors of a {@code local-cluster} use this host's first GPU. NCCL refuses two ranks
 * on one GPU of one host, so each executor poses as a host of its own, unless NCCL is told to
 * share.
 */
public final class SharedGpu extends ExecutorOnlyPlugin {
  /** The settings with which a worker hands out that GPU. */
  public static final Map<String, String> WORKER = WorkerGpus.settings(List.of("0"));

  static SparkConf configure(SparkConf conf) {
    if (!"1".equals(System.getenv(NcclVariables.SHARE_GPU))) {
      conf.set("spark.plugins", SharedGpu.class.getName() + "," + conf.get("spark.plugins"));
    }
    WORKER.forEach(conf::set);
    return conf.set("spark.executor.resource.gpu.amount", "1")
        .set("spark.task.resource.gpu.amount", "1")
        .setExecutorEnv("NCCL_IB_DISABLE", "1");
  }

  @Override
  public void init(PluginContext context, Map<String, String> extraConf) {
    ProcessEnvironment.set("NCCL_HOSTID", "executor-" + context.executorID());
  }
}
