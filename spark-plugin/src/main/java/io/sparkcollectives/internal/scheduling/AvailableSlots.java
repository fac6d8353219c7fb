package io.sparkcollectives.internal.scheduling;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.internal.conf.Settings;
import io.sparkcollectives.internal.conf.SparkSettings;
import io.sparkcollectives.internal.executor.NcclLoader;
import io.sparkcollectives.internal.scheduling.ExecutorTracker.LiveExecutor;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;
import java.util.concurrent.CancellationException;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.apache.spark.SparkContext;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.resource.ResourceProfileBuilder;
import org.apache.spark.resource.TaskResourceRequests;

/** How many ranks can run at once. It refuses in a second what Spark would retry for minutes. */
public final class AvailableSlots {
  private static final long POLL_MILLIS = 50;

  /** With no new executor for this long, the cluster is taken to be complete. */
  private static final long SETTLE_NANOS = TimeUnit.SECONDS.toNanos(5);

  private final SparkContext context;
  private final Settings settings;
  private final Map<String, String> conf;
  private final boolean gpuEach;
  private final boolean splitsGpus;
  private final ExecutorTracker executors;
  private final Map<Integer, ResourceProfile> profilesByCores = new HashMap<>();

  public AvailableSlots(
      SparkContext context,
      Settings settings,
      Map<String, String> conf,
      ExecutorTracker executors) {
    this.context = context;
    this.settings = settings;
    this.conf = conf;
    this.gpuEach = settings.backend() == Backend.NCCL && SparkSettings.givesGpus(conf);
    this.splitsGpus = gpuEach && SparkSettings.splitsGpusIntoSlots(conf, context.version());
    this.executors = executors;
  }

  /** Returns what a rank's task asks for: a whole GPU, even where other tasks share one. */
  public synchronized ResourceProfile profile() {
    if (gpuEach && Double.parseDouble(conf.getOrDefault(SparkSettings.TASK_GPUS, "0")) < 1) {
      return profilesByCores.computeIfAbsent(coresEach(), this::addProfile);
    }
    return context.resourceProfileManager().defaultResourceProfile();
  }

  private ResourceProfile addProfile(int cores) {
    TaskResourceRequests task = new TaskResourceRequests().cpus(cores).resource("gpu", 1);
    ResourceProfile profile = new ResourceProfileBuilder().require(task).build();
    try {
      context.resourceProfileManager().addResourceProfile(profile);
    } catch (Exception e) {
      throw new IllegalStateException(
          "A rank needs a whole GPU, but Spark refuses a resource profile for that. Set %s=1. %s"
              .formatted(SparkSettings.TASK_GPUS, e.getMessage()),
          e);
    }
    return profile;
  }

  /**
   * Where no profile can ask for a whole GPU, a rank takes just enough cores that no executor runs
   * more ranks than it has GPUs. The executor then gives each its own.
   */
  private int coresEach() {
    int cores = SparkSettings.taskCores(conf);
    if (splitsGpus) {
      for (LiveExecutor executor : executors.all()) {
        cores =
            Math.max(
                cores, executor.gpus() == 0 ? 0 : executor.cores() / (executor.gpus() + 1) + 1);
      }
    }
    return cores;
  }

  /** Returns the slots that a group can get once other tasks have ended. */
  public int now() {
    // The events lag behind Spark's count, which is right only for executors that the profile fits.
    int most = splitsGpus ? capacity(executors.all()) : Integer.MAX_VALUE;
    int slots = Math.min(most, context.maxNumConcurrentTasks(profile()));
    // Spark counts those of excluded executors too. Other resources may limit all alike.
    long excluded = capacity(executors.excluded());
    return excluded == 0
        ? slots
        : slots - (int) (excluded * slots / Math.max(excluded, capacity(executors.all())));
  }

  private int capacity(List<LiveExecutor> some) {
    int cores = coresEach();
    return some.stream()
        .mapToInt(each -> Math.min(each.cores() / cores, gpuEach ? each.gpus() : Integer.MAX_VALUE))
        .sum();
  }

  int perExecutor() {
    if (context.isLocal()) {
      return now();
    }
    int usable = context.getExecutorIds().size() - executors.excluded().size();
    return Math.max(1, now() / Math.max(1, usable));
  }

  private int ceiling() {
    return context.isLocal() ? now() : ConfiguredSlotLimit.of(conf, gpuEach);
  }

  /** Returns one rank for each GPU, or else each task slot, once the executors have started. */
  public int defaultRanks() {
    checkPossible(1);
    if (context.isLocal()) {
      boolean nccl = settings.backend() == Backend.NCCL;
      return nccl ? Math.min(now(), NcclLoader.countGpus()) : now();
    }
    if (SparkSettings.isDynamic(conf)) {
      return Math.max(now(), ConfiguredSlotLimit.initial(conf, gpuEach));
    }
    await(this::isComplete);
    int ranks = now();
    if (ranks == 0) {
      throw new IllegalStateException(describeShortage(1));
    }
    return ranks;
  }

  private boolean isComplete() {
    int slots = now();
    return slots >= ceiling() || (slots > 0 && executors.nanosSinceNewest() > SETTLE_NANOS);
  }

  /** Waits for every slot that the settings ask for, for at most {@link Settings#resourceWait}. */
  public AwaitedSlots awaitAll() {
    checkPossible(1);
    int ceiling = ceiling();
    boolean exact = context.isLocal() || ConfiguredSlotLimit.isExact(conf, gpuEach);
    await(exact ? () -> now() >= ceiling : this::isComplete);
    return new AwaitedSlots(now(), exact ? OptionalInt.of(ceiling) : OptionalInt.empty());
  }

  /** Throws at once if the settings can never run so many ranks. */
  public void checkPossible(int ranks) {
    Settings.checkSchedulable(conf);
    if (settings.gang() && context.version().matches("3\\.5\\.0(\\D.*)?")) {
      // SPARK-45182: it takes the output of a task of an earlier attempt.
      throw new IllegalStateException(
          "Gang scheduling, and so dynamic allocation, needs Spark 3.5.1 or later. Upgrade, or use"
              + " barrier stages and a fixed number of executors.");
    }
    int ceiling = ceiling();
    if (ranks > ceiling) {
      throw new IllegalArgumentException(
          "%d ranks must run at once, but this application can have only %d slots%s. Ask for fewer"
                  .formatted(ranks, ceiling, describeSlot())
              + " ranks, or "
              + (context.isLocal()
                  ? "use --master local[" + ranks + "]."
                  : "for more executors (spark.%s or spark.cores.max)."
                      .formatted(
                          SparkSettings.isDynamic(conf)
                              ? "dynamicAllocation.maxExecutors"
                              : "executor.instances")));
    }
  }

  public void awaitEnoughFor(int ranks) {
    checkPossible(ranks);
    // Dynamic allocation asks for executors only once the stage has been submitted.
    if (!SparkSettings.isDynamic(conf) && !await(() -> now() >= ranks)) {
      throw new IllegalStateException(describeShortage(ranks));
    }
  }

  String describeShortage(int ranks) {
    return ("%d ranks must run at once, but there are only %d slots%s after %d s. Ask for fewer"
                + " ranks, add executors, or raise %s if they are slow to start.")
            .formatted(
                ranks,
                now(),
                describeSlot(),
                settings.resourceWait().toSeconds(),
                Settings.RESOURCE_WAIT.key())
        + describeMissing();
  }

  String describeMissing() {
    boolean needsOwnExecutors =
        SparkSettings.isDynamic(conf)
            && profile().id() != ResourceProfile.DEFAULT_RESOURCE_PROFILE_ID();
    return executors.describeMissing()
        + (needsOwnExecutors
            ? " Under dynamic allocation, ranks can use other stages' executors only if %s is 1."
                .formatted(SparkSettings.TASK_GPUS)
            : "");
  }

  private String describeSlot() {
    if (splitsGpus) {
      return " (a rank takes a whole GPU, and on Spark 3.5 %d cores with it unless %s is 1)"
          .formatted(coresEach(), SparkSettings.TASK_GPUS);
    }
    return gpuEach
        ? " (a rank takes a whole GPU, whatever " + SparkSettings.TASK_GPUS + " says)"
        : "";
  }

  private boolean await(BooleanSupplier done) {
    long began = System.nanoTime();
    while (!done.getAsBoolean()) {
      if (context.isStopped()
          || Duration.ofNanos(System.nanoTime() - began).compareTo(settings.resourceWait()) >= 0) {
        return false;
      }
      try {
        Thread.sleep(POLL_MILLIS);
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new CancellationException("Interrupted while waiting for executors.");
      }
    }
    return true;
  }
}
