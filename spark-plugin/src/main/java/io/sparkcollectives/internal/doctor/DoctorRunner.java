package io.sparkcollectives.internal.doctor;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.internal.common.DaemonThreads;
import io.sparkcollectives.internal.conf.Settings;
import io.sparkcollectives.internal.conf.SparkSettings;
import io.sparkcollectives.internal.coordinator.LinkProbeResult;
import io.sparkcollectives.internal.driver.DriverRuntime;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;

/** Takes the Doctor's steps in order, each under a deadline, for as long as they make sense. */
public final class DoctorRunner {
  private static final Duration ANSWER_WAIT = Duration.ofSeconds(90);
  private static final Duration START_WAIT = Duration.ofSeconds(90);
  private static final Duration STOP_WAIT = Duration.ofSeconds(30);
  private static final Duration JOB_WAIT = Duration.ofMinutes(10);

  /** No rank of the Doctor's jobs has work of its own that could make it late. */
  private static final Duration LATE_RANK_WAIT = Duration.ofMinutes(2);

  private static final String JOB_FIX =
      "Where that names no fix: open all TCP ports between the executors, name their interface in"
          + " spark.collectives.networkInterface, and read their logs, on NCCL with"
          + " spark.executorEnv.NCCL_DEBUG=INFO.";

  private final Consumer<String> progress;
  private final List<Finding> findings = new ArrayList<>();
  private @Nullable ClusterFacts cluster;
  private @Nullable AllReduceCheck allReduce;
  private List<MeasuredLink> links = List.of();
  private @Nullable LinkProbeResult probe;

  private DoctorRunner(Consumer<String> progress) {
    this.progress = progress;
  }

  /**
   * Starts Spark, checks it and stops it.
   *
   * @param conf has {@link ProbePlugin}; the settings that are refused are removed from it
   * @param progress is told of each step as it begins
   */
  public static Diagnosis run(
      SparkConf conf,
      Map<String, String> environment,
      Function<SparkConf, SparkSession> starter,
      Consumer<String> progress) {
    DoctorRunner runner = new DoctorRunner(progress);
    SettingsCheck check = SettingsCheck.of(SparkSettings.toMap(conf), environment);
    runner.findings.addAll(check.findings());
    if (check.canStart()) {
      check.setAside().forEach(conf::remove);
      // Executors that have no work yet would never come.
      conf.set(SparkSettings.DYNAMIC_ALLOCATION, "false");
      // A retry would hide the very fault that is looked for.
      conf.set("spark.stage.maxConsecutiveAttempts", "1");
      // Spark may fetch a task's code from a peer. If that is cut off, it must soon ask the driver.
      conf.setIfMissing("spark.shuffle.io.connectionCreationTimeout", "5s");
      conf.setIfMissing("spark.shuffle.io.maxRetries", "0");
      Duration resourceWait = Settings.read(SparkSettings.toMap(conf), environment).resourceWait();
      runner
          .step(
              "starting Spark",
              START_WAIT.plus(resourceWait),
              "Check --master and the resource settings, and that the cluster manager has room.",
              () -> starter.apply(conf))
          .ifPresent(spark -> runner.checkAndStop(spark, environment));
    }
    return new Diagnosis(
        runner.cluster, runner.allReduce, runner.links, runner.probe, runner.findings);
  }

  private void checkAndStop(SparkSession spark, Map<String, String> environment) {
    try {
      Map<String, String> conf = SparkSettings.toMap(spark.sparkContext().conf());
      if (probeExecutors(spark.sparkContext(), conf, Settings.read(conf, environment))) {
        runJobs(spark, requireNonNull(cluster));
        probe = DriverRuntime.of(spark.sparkContext()).scheduler().latestProbe().orElse(null);
        if (probe != null) {
          findings.addAll(LinkCheck.ofBroken(probe));
        }
      }
      findings.addAll(
          ExecutorCountCheck.ofLost(ExecutorRegistry.latest().lost(), allReduce != null));
    } finally {
      try {
        within(STOP_WAIT, Executors.callable(() -> spark.stop()));
      } catch (ExecutionException | TimeoutException e) {
        progress.accept("Spark did not stop: " + e);
      }
    }
  }

  /** Returns whether the executors that came are ready for the allreduce. */
  private boolean probeExecutors(
      SparkContext context, Map<String, String> conf, Settings settings) {
    Duration wait = settings.resourceWait();
    step(
            "waiting up to %d s for executors".formatted(wait.toSeconds()),
            START_WAIT.plus(wait),
            "Check the resource settings, and read the logs of the master and the executors.",
            () -> DriverRuntime.of(context).slots().awaitAll())
        .ifPresent(
            count -> findings.addAll(ExecutorCountCheck.ofSlots(count, context.master(), wait)));
    Optional<List<String>> silent =
        step(
            "hearing from the executors",
            ANSWER_WAIT.plus(STOP_WAIT),
            "Read the driver's log.",
            () -> ExecutorRegistry.latest().awaitAnswers(context, ANSWER_WAIT));
    cluster = new ClusterFacts(conf, settings.backend(), ExecutorRegistry.latest().executors());
    List<Finding> found = new ArrayList<>(ExecutorChecks.of(cluster));
    silent.ifPresent(ids -> found.addAll(ExecutorCountCheck.ofSilent(ids, ANSWER_WAIT)));
    findings.addAll(found);
    return !cluster.executors().isEmpty() && found.stream().noneMatch(Finding::isError);
  }

  private void runJobs(SparkSession spark, ClusterFacts probed) {
    allReduce =
        step("running an allreduce", JOB_WAIT, JOB_FIX, () -> AllReduceCheck.run(all(spark)))
            .orElse(null);
    if (allReduce == null) {
      return;
    }
    findings.addAll(allReduce.findings());
    if (allReduce.ranks() > 1) {
      links =
          step(
                  "measuring the links",
                  JOB_WAIT,
                  JOB_FIX,
                  () -> LinkBenchmark.run(all(spark), probed))
              .orElse(List.of());
      findings.addAll(LinkCheck.of(links));
    }
  }

  /** Returns the group that a job gets by default, which has a rank on every executor. */
  private static RankedDataset all(SparkSession spark) {
    int ranks = DriverRuntime.of(spark.sparkContext()).slots().defaultRanks();
    return Collectives.on(spark.range(0, ranks, 1, ranks)).ranks(ranks).timeout(LATE_RANK_WAIT);
  }

  /** Returns the result of some work, or notes an error if it fails or does not end. */
  private <T> Optional<T> step(String doing, Duration limit, String fix, Callable<T> work) {
    progress.accept(doing);
    try {
      return Optional.of(within(limit, work));
    } catch (ExecutionException e) {
      String why = ReportText.summarize(requireNonNullElse(e.getCause(), e));
      findings.add(Finding.error("Failed while %s: %s".formatted(doing, why), fix));
    } catch (TimeoutException e) {
      findings.add(Finding.error("Still %s after %d s.".formatted(doing, limit.toSeconds()), fix));
    }
    return Optional.empty();
  }

  private static <T> T within(Duration limit, Callable<T> work)
      throws ExecutionException, TimeoutException {
    FutureTask<T> task = new FutureTask<>(work);
    DaemonThreads.start("doctor", task);
    try {
      return task.get(limit.toMillis(), TimeUnit.MILLISECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new CancellationException("The Doctor was interrupted.");
    } finally {
      task.cancel(true);
    }
  }
}
