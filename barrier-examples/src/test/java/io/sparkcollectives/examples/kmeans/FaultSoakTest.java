package io.sparkcollectives.examples.kmeans;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.api.CollectiveMismatchException;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.examples.cli.Resources;
import io.sparkcollectives.examples.kmeans.InjectedFault.FaultType;
import io.sparkcollectives.internal.linalg.Blas;
import io.sparkcollectives.internal.linalg.FeatureMatrix;
import io.sparkcollectives.testing.FaultInjection;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.TestCluster;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.scheduler.TaskSchedulerImpl;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Runs k-means on the digits with one random fault a job, and prints how long each kind took to
 * detect and to get over. The times are reported, not asserted.
 */
@Tag("soak")
@Tag("contract")
class FaultSoakTest {
  private static final int FAULTS = Integer.getInteger("test.faults", 200);
  private static final int RANKS = 3;
  private static final int EXECUTORS = RANKS + 1;
  private static final int ROUNDS = 14;
  private static final int ROUNDS_A_CHECKPOINT = 3;

  /** From scikit-learn, started from rows 0 to 9. */
  private static final double COST = 1167859.3840066;

  /** Out of 20 faults. A lost executor takes the longest to replace. */
  private static final Map<FaultType, Integer> SHARES =
      new EnumMap<>(
          Map.of(
              FaultType.EXCEPTION, 4,
              FaultType.MISMATCH, 4,
              FaultType.LINK_ERROR, 5,
              FaultType.SILENT_LINK, 4,
              FaultType.KILLED_EXECUTOR, 2,
              FaultType.PAUSED_EXECUTOR, 1));

  private final Map<String, List<Long>> millis = new TreeMap<>();

  @Test
  void noFaultHangsOrChangesTheCost(@TempDir Path directory) throws Exception {
    SparkSession spark =
        TestCluster.start(
            EXECUTORS,
            Map.of(
                "spark.collectives.stallTimeout", "2s", "spark.deploy.maxExecutorRetries", "-1"));
    double[][] digits = digits();
    Random random = new Random(20);
    List<FaultType> kinds = new ArrayList<>();
    while (kinds.size() < FAULTS) {
      SHARES.forEach((kind, share) -> kinds.addAll(Collections.nCopies(share, kind)));
    }
    Collections.shuffle(kinds, random);
    try {
      for (int job = 0; job < FAULTS; job++) {
        MarkerFiles markers =
            new MarkerFiles(Files.createDirectory(directory.resolve("job-" + job)));
        boolean inCheckpoint = random.nextInt(3) == 0;
        int round = random.nextInt(inCheckpoint ? ROUNDS / ROUNDS_A_CHECKPOINT - 1 : ROUNDS);
        InjectedFault fault =
            new InjectedFault(kinds.get(job), random.nextInt(RANKS), round, inCheckpoint, markers);
        TestCluster.awaitExecutors(spark, EXECUTORS);
        if (job == 0 || kinds.get(job - 1).losesAnExecutor()) {
          // A new executor takes seconds to load Spark's classes, which is not what is timed.
          RankJobs.run(spark, EXECUTORS, comm -> cost(comm, comm, digits, markers));
        }
        Assertions.assertTimeoutPreemptively(
            Duration.ofMinutes(2), () -> check(spark, digits, fault), fault::toString);
      }
    } finally {
      spark.stop();
      millis.forEach(FaultSoakTest::print);
    }
  }

  private void check(SparkSession spark, double[][] digits, InjectedFault fault) {
    Supplier<List<Double>> job =
        () ->
            RankJobs.run(
                spark, RANKS, comm -> cost(comm, fault.around(comm), digits, fault.markers()));
    switch (fault.kind()) {
      case EXCEPTION -> assertThatThrownBy(job::get).cause().hasMessage("an injected exception");
      case MISMATCH ->
          assertThatThrownBy(job::get).hasCauseInstanceOf(CollectiveMismatchException.class);
      default ->
          assertThat(job.get()).hasSize(RANKS).allMatch(cost -> Math.abs(cost - COST) < 1e-5);
    }
    if (fault.kind() == FaultType.PAUSED_EXECUTOR) {
      long pid = Long.parseLong(fault.markers().await("paused"));
      FaultInjection.signal("CONT", pid);
      MarkerFiles.awaitTrue("the paused executor's end", () -> ProcessHandle.of(pid).isEmpty());
    } else if (fault.kind().failsTheJob()) {
      // The job fails before its ranks have heard.
      MarkerFiles.awaitTrue("the end of all tasks", () -> isIdle(spark));
      for (int rank = 0; rank < RANKS; rank++) {
        // A fault in the first round can stop a rank that is still joining, before its code begins.
        assertThat(fault.markers().has("stopped-" + rank))
            .as("rank %d met the error of %s", rank, fault)
            .isEqualTo(fault.markers().has("began-" + rank));
      }
    }
    for (String event : List.of("stopped", "resumed")) {
      fault
          .millisUntil(event, RANKS)
          .ifPresent(
              time ->
                  millis
                      .computeIfAbsent(fault.kind() + " " + event, k -> new ArrayList<>())
                      .add(time));
    }
  }

  private static boolean isIdle(SparkSession spark) {
    var scheduler = (TaskSchedulerImpl) spark.sparkContext().taskScheduler();
    return scheduler.runningTasksByExecutors().values().forall(tasks -> tasks.equals(0));
  }

  private static double cost(
      Communicator comm, Communicator faulty, double[][] digits, MarkerFiles markers) {
    double[] own =
        IntStream.range(0, digits.length)
            .filter(row -> row % comm.size() == comm.rank())
            .mapToObj(row -> digits[row])
            .flatMapToDouble(Arrays::stream)
            .toArray();

    String count = "checkpoints-" + comm.rank();
    int saved =
        markers.has(count) ? Integer.parseInt(markers.await(count)) * ROUNDS_A_CHECKPOINT : 0;
    try (Blas blas = Blas.of(comm);
        FeatureMatrix rows =
            FeatureMatrix.of(blas, blas.copyOf(own), digits[0].length, List.of())) {
      KMeans.Model model =
          KMeans.fit(
              faulty,
              rows,
              Arrays.copyOf(digits, 10),
              100,
              ROUNDS_A_CHECKPOINT,
              round ->
                  assertThat(round.iterations())
                      .as("a repeated round")
                      .isGreaterThanOrEqualTo(saved));
      assertThat(model.iterations()).isEqualTo(ROUNDS - 1);
      return model.cost();
    }
  }

  private static double[][] digits() {
    return Resources.text(KMeans.class, "/io/sparkcollectives/examples/input/digits.csv")
        .lines()
        .skip(1)
        .map(line -> Stream.of(line.split(",")).mapToDouble(Double::parseDouble).toArray())
        .toArray(double[][]::new);
  }

  private static void print(String event, List<Long> times) {
    Collections.sort(times);
    System.out.printf(
        "%-24s %3d times, median %5d ms, longest %5d ms%n",
        event, times.size(), times.get(times.size() / 2), times.get(times.size() - 1));
  }
}
