package io.sparkcollectives.testing.gpu;

import io.sparkcollectives.internal.memory.cuda.CudaRuntime;
import io.sparkcollectives.internal.transport.nccl.NcclLibrary;
import io.sparkcollectives.testing.ExecutorOnlyPlugin;
import io.sparkcollectives.testing.TestCluster;
import io.sparkcollectives.testing.WorkerGpus;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.commons.lang3.reflect.FieldUtils;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.sql.SparkSession;

/** Has a real executor call {@link FakeCuda} and {@link FakeNccl} in place of the libraries. */
public final class FakeGpus extends ExecutorOnlyPlugin {
  public static final FakeCuda CUDA = new FakeCuda();
  public static final FakeNccl NCCL = new FakeNccl(CUDA);

  /** Starts one executor, with a core for each of the GPUs that Spark knows by these addresses. */
  public static SparkSession start(List<String> addresses, Map<String, String> settings) {
    String gpus = String.valueOf(addresses.size());
    Map<String, String> all = new HashMap<>(settings);
    all.put("spark.master", "local-cluster[1," + gpus + ",16384]");
    all.put("spark.plugins", FakeGpus.class.getName() + ",io.sparkcollectives.CollectivesPlugin");
    all.putAll(WorkerGpus.settings(addresses));
    all.put("spark.executor.resource.gpu.amount", gpus);
    all.put("spark.task.resource.gpu.amount", "1");
    return TestCluster.start(1, all);
  }

  @Override
  public void init(PluginContext context, Map<String, String> extraConf) {
    try {
      FieldUtils.writeStaticField(CudaRuntime.class, "api", CUDA, true);
      FieldUtils.writeStaticField(NcclLibrary.class, "api", NCCL, true);
    } catch (IllegalAccessException e) {
      throw new AssertionError(e);
    }
  }
}
