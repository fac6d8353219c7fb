package io.sparkcollectives.internal.driver;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.internal.checkpoint.CheckpointIndex;
import io.sparkcollectives.internal.common.DaemonThreads;
import io.sparkcollectives.internal.common.PauseAwareClock;
import io.sparkcollectives.internal.conf.Settings;
import io.sparkcollectives.internal.conf.SparkSettings;
import io.sparkcollectives.internal.coordinator.Coordinator;
import io.sparkcollectives.internal.executor.CallMetrics;
import io.sparkcollectives.internal.executor.GangAdmission;
import io.sparkcollectives.internal.executor.RpcCachePeers;
import io.sparkcollectives.internal.executor.RpcCoordinatorClient;
import io.sparkcollectives.internal.protocol.HeartbeatCodec;
import io.sparkcollectives.internal.rpc.DriverService;
import io.sparkcollectives.internal.rpc.OneWayEndpoint;
import io.sparkcollectives.internal.rpc.ReplyingEndpoint;
import io.sparkcollectives.internal.scheduling.AvailableSlots;
import io.sparkcollectives.internal.scheduling.ExecutorTracker;
import io.sparkcollectives.internal.scheduling.GangScheduler;
import io.sparkcollectives.internal.scheduling.GroupRdd;
import io.sparkcollectives.internal.scheduling.GroupScheduler;
import io.sparkcollectives.internal.scheduling.PendingStages;
import io.sparkcollectives.internal.scheduling.RankLocality;
import io.sparkcollectives.internal.scheduling.SchedulerActions;
import io.sparkcollectives.internal.scheduling.StageListener;
import io.sparkcollectives.internal.ui.CollectivesTab;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.apache.spark.SparkContext;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.rpc.RpcEnv;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The driver's half of the plugin: it holds the settings and serves the coordinator. */
public final class DriverRuntime implements DriverPlugin {
  private static final Logger LOG = LoggerFactory.getLogger(DriverRuntime.class);

  /** Spark allows one context in a process. */
  private static volatile @Nullable DriverServices current;

  public record DriverServices(
      SparkContext context,
      Settings settings,
      AvailableSlots slots,
      RankLocality locality,
      Coordinator coordinator,
      SchedulerActions scheduler,
      CheckpointIndex checkpoints,
      ScheduledExecutorService actions,
      List<ScheduledExecutorService> threads) {
    /** Runs a check until Spark stops, on a thread that may wait for Spark's scheduler. */
    public void repeat(Runnable check, long millis) {
      DriverRuntime.repeat(actions, check, millis);
    }
  }

  private volatile @Nullable DriverServices running;

  @SuppressWarnings("ReferenceEquality")
  public static boolean runsIn(SparkContext context) {
    DriverServices found = current;
    return found != null && found.context() == context;
  }

  @SuppressWarnings("ReferenceEquality")
  public static DriverServices of(SparkContext context) {
    DriverServices found = current;
    if (found != null && found.context() == context) {
      return found;
    }
    if (context.isStopped()) {
      throw new IllegalStateException("This Dataset's Spark session has been stopped.");
    }
    String others = context.conf().get("spark.plugins", "");
    throw new IllegalStateException(
        "The collectives plugin is not running. Start Spark with --conf spark.plugins="
            + (others.isBlank() ? "" : others + ",")
            + "io.sparkcollectives.CollectivesPlugin (it cannot be added to a running session).");
  }

  @Override
  public Map<String, String> init(SparkContext context, PluginContext plugin) {
    Map<String, String> conf = SparkSettings.toMap(context.conf());
    Settings settings = Settings.read(conf, System.getenv());
    // Actions may wait for Spark's scheduler, and kills for the cluster manager. Ticks must not.
    ScheduledExecutorService ticks = newThread("coordinator");
    ScheduledExecutorService actions = newThread("scheduler-actions");
    ScheduledExecutorService kills = newThread("executor-kills");
    ExecutorTracker executors = new ExecutorTracker();
    SchedulerActions scheduler = new SchedulerActions(context, executors, actions, kills);
    Coordinator coordinator = new Coordinator(new PauseAwareClock(System::nanoTime), scheduler);
    RpcEnv rpc = context.env().rpcEnv();
    rpc.setupEndpoint(
        RpcCoordinatorClient.ENDPOINT,
        new ReplyingEndpoint(
            rpc, (heartbeats, reply) -> reply.accept(answer(coordinator, heartbeats))));
    rpc.setupEndpoint(
        RpcCachePeers.REGISTRY, new OneWayEndpoint(rpc, new KeptCommunicatorRegistry()::receive));
    AvailableSlots slots = new AvailableSlots(context, settings, conf, executors);
    RankLocality locality =
        new RankLocality(
            settings.backend() == Backend.NCCL && !settings.keepCommunicator().isZero());
    PendingStages pending = new PendingStages(context, coordinator, slots, scheduler, settings);
    GroupScheduler groups = GroupScheduler.BARRIER;
    if (settings.gang()) {
      GangScheduler gangs = new GangScheduler(context, pending, coordinator::knows);
      groups = gangs;
      DriverService.serve(rpc, GangAdmission.ENDPOINT, gangs);
      repeat(actions, gangs::check, Coordinator.TICK_MILLIS);
    }
    CheckpointIndex checkpoints = new CheckpointIndex(context, scheduler::stageProgressed);
    DriverService.serve(rpc, CheckpointIndex.ENDPOINT, checkpoints);
    StageListener listener =
        new StageListener(coordinator, slots, scheduler, locality, pending, groups);
    // A queue of its own, so that a slow listener cannot delay the news of a lost executor.
    context.listenerBus().addToQueue(executors, "collectives");
    context.listenerBus().addToQueue(listener, "collectives");
    context.listenerBus().addToQueue(checkpoints, "collectives");
    CallMetrics.register(plugin.metricRegistry(), coordinator::stats);
    if (context.ui().isDefined()) {
      showTab(context, coordinator);
    }
    repeat(ticks, coordinator::tick, Coordinator.TICK_MILLIS);
    repeat(actions, pending::check, 500);
    running =
        new DriverServices(
            context,
            settings,
            slots,
            locality,
            coordinator,
            scheduler,
            checkpoints,
            actions,
            List.of(ticks, actions, kills));
    current = running;
    LOG.info("Collectives run on the {} backend.", settings.backend());
    return Map.of();
  }

  private static byte[] answer(Coordinator coordinator, byte[] heartbeats) {
    return HeartbeatCodec.RESPONSES.encode(
        HeartbeatCodec.HEARTBEATS.decode(heartbeats).stream()
            .map(coordinator::onHeartbeat)
            .toList());
  }

  /** The tab rests on Spark's internals, and no job needs it. */
  public static void showTab(SparkContext context, Coordinator coordinator) {
    try {
      CollectivesTab.attach(context, coordinator, GroupRdd::operatorOf);
    } catch (Exception | LinkageError e) {
      LOG.warn("The Collectives tab cannot be added to the UI of Spark {}.", context.version(), e);
    }
  }

  /** Work that comes while Spark is stopping is dropped. */
  private static ScheduledExecutorService newThread(String name) {
    return new ScheduledThreadPoolExecutor(
        1, body -> DaemonThreads.unstarted(name, body), new ThreadPoolExecutor.DiscardPolicy());
  }

  private static void repeat(ScheduledExecutorService thread, Runnable action, long millis) {
    Runnable surviving =
        () -> {
          try {
            action.run();
          } catch (Throwable e) {
            LOG.error("A periodic check of the collectives plugin failed.", e);
          }
        };
    var unused = thread.scheduleWithFixedDelay(surviving, millis, millis, TimeUnit.MILLISECONDS);
  }

  @Override
  public void shutdown() {
    if (running != null) {
      running.threads().forEach(ExecutorService::shutdownNow);
      running.checkpoints().close();
      current = null;
    }
  }
}
