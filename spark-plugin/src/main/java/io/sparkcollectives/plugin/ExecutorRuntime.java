package io.sparkcollectives.plugin;

import io.sparkcollectives.group.Identity;
import io.sparkcollectives.group.Threads;
import io.sparkcollectives.group.Watchdog;
import io.sparkcollectives.group.Wire;
import io.sparkcollectives.transport.nccl.Shelf;
import java.time.Duration;
import java.util.Map;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.util.Utils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** An executor's half of the plugin: its watchdog, and the way out of a process that is stuck. */
public final class ExecutorRuntime implements ExecutorPlugin {
  /** Apart from Spark's own codes, which are 50 to 58. */
  private static final int EXIT_CODE = 86;

  private static final Logger LOG = LoggerFactory.getLogger(ExecutorRuntime.class);

  private static volatile @Nullable Running current;

  /** What the tasks of this executor share. */
  static final class Running {
    final Identity identity;
    final Watchdog watchdog;
    final GpuTurns gpuTurns = new GpuTurns();
    final Shelf shelf =
        new Shelf(
            abort -> Threads.start("abort-idle", abort),
            Duration.ofMinutes(1),
            () -> condemn("aborting an idle communicator did not return"));
    private volatile @Nullable String condemned;

    private Running(PluginContext plugin) {
      // PluginContext.hostname throws on an executor, whose RPC endpoint has no address.
      identity = new Identity(plugin.executorID(), Utils.localHostName());
      watchdog =
          new Watchdog(
              reports -> Wire.decodeDirectives((byte[]) plugin.ask(Wire.encodeReports(reports))),
              error -> LOG.warn("A heartbeat or check of the collectives plugin failed.", error));
    }

    /** Returns whether this is local mode, in which the executor is the driver's own process. */
    boolean isDriver() {
      return identity.executor().equals(SparkSettings.DRIVER);
    }

    void condemn(String reason) {
      condemned = reason;
      if (isDriver()) {
        LOG.error("This process runs no more collectives: {}.", reason);
      } else {
        LOG.error("Ending this executor, so that Spark replaces it: {}.", reason);
        // Shutdown hooks could wait for the very thing that is stuck.
        Runtime.getRuntime().halt(EXIT_CODE);
      }
    }

    void checkFit() {
      if (condemned != null) {
        throw new IllegalStateException(
            "This process runs no more collectives: " + condemned + ". Restart it.");
      }
    }
  }

  private @Nullable Running running;

  static Running get() {
    Running found = current;
    if (found == null) {
      throw new IllegalStateException(
          "The collectives plugin is not running in this task's class loader. Give Spark the jar at"
              + " start-up, with --jars or spark.jars, and not through the session.");
    }
    return found;
  }

  @Override
  public void init(PluginContext plugin, Map<String, String> fromDriver) {
    running = new Running(plugin);
    current = running;
    // In local mode the driver has the same figures under the same names.
    if (!running.isDriver()) {
      UsageMetrics.register(plugin.metricRegistry(), running.watchdog::usage);
    }
  }

  @Override
  public void shutdown() {
    if (running != null) {
      current = null;
      running.watchdog.close();
      running.shelf.close();
    }
  }
}
