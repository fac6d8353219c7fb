package io.sparkcollectives.internal.conf;

import static java.util.stream.Collectors.joining;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.internal.protocol.FailureConfig;
import io.sparkcollectives.internal.transport.nccl.NcclConfFiles;
import java.io.Serializable;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;

/**
 * All settings, as the driver read them at start-up. Tasks get this copy, so all ranks agree.
 *
 * @param networkInterface empty for Spark's own
 * @param ncclEnvironment the driver's variables, for executors that do not set their own
 */
public record Settings(
    Backend backend,
    FailureConfig failureConfig,
    Duration resourceWait,
    String networkInterface,
    boolean sharedMemory,
    Duration keepCommunicator,
    String logs,
    boolean gang,
    Duration clientTimeout,
    Map<String, String> ncclEnvironment)
    implements Serializable {
  public static final Setting<String> BACKEND =
      new Setting<>(
          "backend",
          "auto",
          Setting.oneOf("auto", "nccl", "cpu"),
          "`nccl`, `cpu`, or `auto`: NCCL when Spark gives executors GPUs. A GPU that does not work"
              + " is an error, never a fallback.");
  public static final Setting<Duration> TIMEOUT =
      new Setting<>(
          "timeout",
          "30min",
          Setting.timeOfAtLeast("1ms"),
          "The wait for a live rank that is late. Loading input does not count.");
  static final Setting<Duration> LOAD_TIMEOUT =
      new Setting<>(
          "loadTimeout",
          "",
          Setting.limitOfAtLeast("1ms"),
          "The longest that a rank's input may yield nothing, after which the stage is retried. A"
              + " warning names the rank each minute in any case.");
  static final Setting<Duration> STALL_TIMEOUT =
      new Setting<>(
          "stallTimeout",
          "60s",
          Setting.timeOfAtLeast("500ms"),
          "The wait once no rank is late, and for a silent executor. At least `500ms`; keep it"
              + " above your longest garbage collection.");
  public static final Setting<Duration> RESOURCE_WAIT =
      new Setting<>(
          "resourceWait",
          "2min",
          Setting.timeOfAtLeast("0s"),
          "The wait for executors that are starting or being replaced. There is none when the"
              + " settings can never give enough slots.");
  static final Setting<Integer> MAX_RECOVERIES =
      new Setting<>(
          "maxRecoveries",
          "3",
          Setting::count,
          "How often in a row one `withRecovery` step runs again, before Spark retries the stage.");
  static final Setting<Boolean> ASYNC_ERROR_HANDLING =
      new Setting<>(
          "asyncErrorHandling",
          "true",
          Setting::flag,
          "The watchdog aborts and fails a task even while it is not waiting. If `false`, errors"
              + " and deadlines surface only in a wait.");
  static final Setting<Boolean> BLOCKING_WAIT =
      new Setting<>(
          "blockingWait",
          "false",
          Setting::flag,
          "Calls through `async()` wait too, so that an error is thrown by the call that caused"
              + " it.");
  public static final Setting<String> NETWORK_INTERFACE =
      new Setting<>(
          "networkInterface",
          "",
          Function.identity(),
          "The interface between ranks, like `eth1`; by default the one that Spark uses. Of a list"
              + " like `ib0,ibp5s0`, each host takes the first that it has. For NCCL,"
              + " `NCCL_SOCKET_IFNAME` wins.");

  static final Setting<Boolean> SHARED_MEMORY =
      new Setting<>(
          "sharedMemory",
          "true",
          Setting::flag,
          "CPU ranks of one host pass data through `/dev/shm`: 1 MiB for each connection, and at"
              + " most 8 MiB a rank. They use TCP if that would leave less than 32 MiB free."
              + " They also read each other's buffers from `allocate` in place, which takes up to"
              + " 1 GiB a rank until it ends. Buffers leave half of `/dev/shm` free, and at least"
              + " 64 MiB; those that find no room are copied.");

  static final Setting<Duration> KEEP_COMMUNICATOR =
      new Setting<>(
          "keepCommunicator",
          "1min",
          Setting.timeOfAtLeast("0s"),
          "How long an executor keeps a group's NCCL communicator, and its GPU memory, for the next"
              + " job on the same ranks. With `0`, each job makes its own.");

  static final Setting<String> LOGS =
      new Setting<>(
          "logs",
          "rank0",
          Setting.oneOf("rank0", "all", "none"),
          "`rank0`, `all` or `none`: whose Python output appears on the driver's standard error.");

  public static final Setting<String> SCHEDULING =
      new Setting<>(
          "scheduling",
          "auto",
          Setting.oneOf("auto", "barrier", "gang"),
          "`barrier`, `gang`, or `auto`: gang under dynamic allocation, else barrier.");

  public static final Setting<Duration> CLIENT_TIMEOUT =
      new Setting<>(
          "clientTimeout",
          "30s",
          Setting.timeOfAtLeast("3s"),
          "How long a Spark Connect client may be silent before its groups are cancelled. At least"
              + " `3s`.");

  static final List<Setting<?>> ALL =
      List.of(
          BACKEND,
          TIMEOUT,
          LOAD_TIMEOUT,
          STALL_TIMEOUT,
          RESOURCE_WAIT,
          MAX_RECOVERIES,
          ASYNC_ERROR_HANDLING,
          BLOCKING_WAIT,
          NETWORK_INTERFACE,
          SHARED_MEMORY,
          KEEP_COMMUNICATOR,
          LOGS,
          SCHEDULING,
          CLIENT_TIMEOUT);

  /**
   * Reads Spark's configuration and the process's environment.
   *
   * @throws IllegalArgumentException naming a setting or variable that is unknown or invalid
   */
  public static Settings read(Map<String, String> conf, Map<String, String> environment) {
    checkKnown(conf.keySet());
    NcclVariables variables = new NcclVariables(conf, environment);
    Map<String, String> all = new HashMap<>(conf);
    variables
        .asyncErrorHandling()
        .ifPresent(on -> all.putIfAbsent(ASYNC_ERROR_HANDLING.key(), on.toString()));
    variables.blockingWait().ifPresent(on -> all.putIfAbsent(BLOCKING_WAIT.key(), on.toString()));

    String choice = BACKEND.read(all);
    boolean nccl =
        choice.equals("nccl") || (choice.equals("auto") && SparkSettings.givesGpus(conf));
    return new Settings(
        nccl ? Backend.NCCL : Backend.CPU,
        new FailureConfig(
            TIMEOUT.read(all),
            STALL_TIMEOUT.read(all),
            MAX_RECOVERIES.read(all),
            ASYNC_ERROR_HANDLING.read(all),
            BLOCKING_WAIT.read(all),
            LOAD_TIMEOUT.read(all)),
        RESOURCE_WAIT.read(all),
        NETWORK_INTERFACE.read(all),
        SHARED_MEMORY.read(all),
        KEEP_COMMUNICATOR.read(all),
        LOGS.read(all),
        isGang(all),
        CLIENT_TIMEOUT.read(all),
        nccl ? variables.forExecutors() : Map.of());
  }

  private static boolean isGang(Map<String, String> conf) {
    String choice = SCHEDULING.read(conf);
    return choice.equals("gang") || (choice.equals("auto") && SparkSettings.isDynamic(conf));
  }

  /** Throws {@link IllegalStateException} if the settings ask for what Spark refuses. */
  public static void checkSchedulable(Map<String, String> conf) {
    if (SparkSettings.isDynamic(conf) && !isGang(conf)) {
      throw new IllegalStateException(
          "%s is barrier, which Spark refuses under dynamic allocation. Remove that setting, or set %s=false."
              .formatted(SCHEDULING.key(), SparkSettings.DYNAMIC_ALLOCATION));
    }
  }

  private static void checkKnown(Set<String> keys) {
    List<String> known = ALL.stream().map(Setting::key).toList();
    for (String key : new TreeSet<>(keys)) {
      if (key.startsWith(Setting.PREFIX) && !known.contains(key)) {
        throw new IllegalArgumentException(
            "%s is not a setting. Those under %s are: %s."
                .formatted(
                    key, Setting.PREFIX, ALL.stream().map(Setting::name).collect(joining(", "))));
      }
    }
  }

  /**
   * Returns the variables that NCCL would see in an executor. Its own environment wins over the
   * driver's variables, and both over NCCL's files.
   */
  public Map<String, String> ncclVariablesIn(Map<String, String> environment) {
    Map<String, String> variables = new HashMap<>(ncclEnvironment);
    variables.putAll(environment);
    NcclConfFiles.read(variables).forEach(variables::putIfAbsent);
    return variables;
  }

  /** Returns whether a rank's Python output goes to the driver. */
  public boolean showsOutputOf(int rank) {
    return logs.equals("all") || (logs.equals("rank0") && rank == 0);
  }

  public Settings withTimeout(Duration timeout) {
    return with(backend, failureConfig.withTimeout(timeout));
  }

  /** Returns the settings of ranks that leave their GPUs to another process. */
  public Settings onCpu() {
    return with(Backend.CPU, failureConfig);
  }

  private Settings with(Backend otherBackend, FailureConfig otherFailureConfig) {
    return new Settings(
        otherBackend,
        otherFailureConfig,
        resourceWait,
        networkInterface,
        sharedMemory,
        keepCommunicator,
        logs,
        gang,
        clientTimeout,
        ncclEnvironment);
  }
}
