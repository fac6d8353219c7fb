package io.sparkcollectives.internal.executor;

import io.sparkcollectives.internal.conf.NcclVariables;
import io.sparkcollectives.internal.conf.Settings;
import io.sparkcollectives.internal.conf.SparkSettings;
import io.sparkcollectives.internal.network.NetworkInterfaces;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.spark.TaskContext;
import org.apache.spark.resource.ResourceInformation;

/** The GPU and the network that a rank gives to another process. Nothing here loads CUDA. */
public final class LentResources {
  private LentResources() {}

  /** Returns Spark's names for the task's GPUs. */
  public static List<String> gpus(TaskContext task, int localRank) {
    ResourceInformation given = task.resourcesJMap().get("gpu");
    return given != null && given.addresses().length > 1
        ? List.of(given.addresses())
        : Stream.ofNullable(ExecutorRuntime.get().gpus.assign(task, localRank)).toList();
  }

  /** Returns the variables with which NCCL and Gloo would use the network as our own ranks do. */
  public static Map<String, String> variables(Settings settings) {
    ExecutorRuntime.ExecutorServices executor = ExecutorRuntime.get();
    Map<String, String> variables = new HashMap<>(settings.ncclEnvironment());
    Map<String, String> given = settings.ncclVariablesIn(System.getenv());
    InetAddress network =
        NetworkInterfaces.addressOf(
            settings.networkInterface(), SparkSettings.listeningHost(executor.location.executor()));
    NetworkInterfaces.interfaceOf(network)
        .ifPresent(
            name -> {
              variables.put("GLOO_SOCKET_IFNAME", name);
              if (!given.containsKey(NcclVariables.SOCKET_INTERFACE)) {
                variables.put(NcclVariables.SOCKET_INTERFACE, "=" + name);
              }
            });
    variables.putAll(
        GpuIsolation.variables(
            Path.of("/dev"),
            Files::isReadable,
            executor.gpuCount,
            name -> Optional.ofNullable(given.get(name))));
    return variables;
  }
}
