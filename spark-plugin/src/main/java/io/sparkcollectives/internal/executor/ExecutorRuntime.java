package io.sparkcollectives.internal.executor;

import io.sparkcollectives.internal.checkpoint.CheckpointIndex;
import io.sparkcollectives.internal.common.DaemonThreads;
import io.sparkcollectives.internal.conf.SparkSettings;
import io.sparkcollectives.internal.protocol.RankLocation;
import io.sparkcollectives.internal.rpc.DriverService;
import io.sparkcollectives.internal.session.Watchdog;
import io.sparkcollectives.internal.transport.nccl.CommunicatorCache;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.package$;
import org.apache.spark.resource.ResourceInformation;
import org.apache.spark.util.Utils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** An executor's half of the plugin: its watchdog, and the way out of a process that is stuck. */
public final class ExecutorRuntime implements ExecutorPlugin {
  /** Apart from Spark's own codes, which are 50 to 58. */
  private static final int EXIT_CODE = 86;

  private static final Logger LOG = LoggerFactory.getLogger(ExecutorRuntime.class);

  private static volatile @Nullable ExecutorServices current;

  /** What the tasks of this executor share. */
  static final class ExecutorServices {
    final RankLocation location;
    final Watchdog watchdog;
    final GpuAllocator gpus;
    final int gpuCount;
    final LocalGpuLock gpuLock = new LocalGpuLock();
    final DriverService<GangAdmission> gangs = new DriverService<>(GangAdmission.ENDPOINT);
    final DriverService<CheckpointIndex> checkpoints =
        new DriverService<>(CheckpointIndex.ENDPOINT);
    private volatile @Nullable CommunicatorCache cache;
    private volatile @Nullable String killReason;

    private ExecutorServices(PluginContext plugin) {
      // PluginContext.hostname throws on an executor, whose RPC endpoint has no address.
      location = new RankLocation(plugin.executorID(), Utils.localHostName());
      ResourceInformation own = plugin.resources().get("gpu");
      gpuCount = own == null ? 0 : own.addresses().length;
      boolean split =
          SparkSettings.splitsGpusIntoSlots(
              SparkSettings.toMap(plugin.conf()), package$.MODULE$.SPARK_VERSION());
      gpus = new GpuAllocator(split && own != null ? List.of(own.addresses()) : List.of());
      watchdog =
          new Watchdog(
              new RpcCoordinatorClient(),
              error -> LOG.warn("A heartbeat or check of the collectives plugin failed.", error));
    }

    /** Only NCCL's ranks have one. */
    synchronized CommunicatorCache cache() {
      CommunicatorCache made = cache;
      if (made == null) {
        made =
            new CommunicatorCache(
                abort -> DaemonThreads.start("abort-idle", abort),
                Duration.ofMinutes(1),
                () -> killExecutor("aborting an idle communicator did not return"),
                new RpcCachePeers(name -> cache().evict(name)));
        cache = made;
      }
      return made;
    }

    /** Returns whether this is local mode, in which the executor is the driver's own process. */
    boolean isDriver() {
      return location.executor().equals(SparkSettings.DRIVER);
    }

    void killExecutor(String reason) {
      killReason = reason;
      if (isDriver()) {
        LOG.error("This process runs no more collectives: {}.", reason);
      } else {
        LOG.error("Ending this executor, so that Spark replaces it: {}.", reason);
        // Shutdown hooks could wait for the very thing that is stuck.
        Runtime.getRuntime().halt(EXIT_CODE);
      }
    }

    void checkUsable() {
      if (killReason != null) {
        throw new IllegalStateException(
            "This process runs no more collectives: " + killReason + ". Restart it.");
      }
    }
  }

  private @Nullable ExecutorServices running;

  static ExecutorServices get() {
    ExecutorServices found = current;
    if (found == null) {
      throw new IllegalStateException(
          "The collectives plugin is not running in this task's class loader. Give Spark the jar at"
              + " start-up, with --jars or spark.jars, and not through the session.");
    }
    return found;
  }

  @Override
  public void init(PluginContext plugin, Map<String, String> fromDriver) {
    running = new ExecutorServices(plugin);
    current = running;
    // In local mode the driver has the same figures under the same names.
    if (!running.isDriver()) {
      CallMetrics.register(plugin.metricRegistry(), running.watchdog::stats);
    }
  }

  @Override
  public void shutdown() {
    if (running != null) {
      current = null;
      running.watchdog.close();
      Optional.ofNullable(running.cache).ifPresent(CommunicatorCache::close);
    }
  }
}
