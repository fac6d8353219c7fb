package io.sparkcollectives.internal.doctor;

import static io.sparkcollectives.internal.doctor.FactsBuilder.GPU_SETTINGS;
import static io.sparkcollectives.internal.doctor.Finding.Severity.ERROR;
import static io.sparkcollectives.internal.doctor.Finding.Severity.WARNING;
import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.internal.doctor.Finding.Severity;
import io.sparkcollectives.internal.executor.ProbeResult.FailedStep;
import io.sparkcollectives.internal.executor.ProbeResult.Network;
import io.sparkcollectives.internal.executor.ProbeResult.SetupStep;
import io.sparkcollectives.internal.executor.ProbeResult.Versions;
import io.sparkcollectives.internal.scheduling.AwaitedSlots;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The judgements, on facts that no host here could give. */
class ExecutorChecksTest {
  private static final Map<String, String> CPU_SETTINGS = Map.of("spark.master", "yarn");
  private static final Network LOOPBACK = new Network("lo", "127.0.0.1", true);

  private static List<Finding> judgeAll(Map<String, String> conf, Consumer<FactsBuilder> spoil) {
    return ExecutorChecks.of(FactsBuilder.cluster(3, conf, (number, facts) -> spoil.accept(facts)));
  }

  /** Spoils executor 0 of 3, so that the first is not taken for the norm. */
  private static List<Finding> judgeOdd(Consumer<FactsBuilder> spoil) {
    return ExecutorChecks.of(
        FactsBuilder.cluster(
            3,
            GPU_SETTINGS,
            (number, facts) -> {
              if (number == 0) {
                spoil.accept(facts);
              }
            }));
  }

  private static Map<String, String> with(Map<String, String> conf, String key, String value) {
    Map<String, String> changed = new HashMap<>(conf);
    changed.put(key, value);
    return changed;
  }

  static void assertOnly(
      List<Finding> findings, Severity severity, String executors, String problem, String fix) {
    assertThat(findings).hasSize(1);
    Finding finding = findings.get(0);
    assertThat(finding.severity()).isEqualTo(severity);
    assertThat(String.join(" ", finding.executors())).isEqualTo(executors);
    assertThat(finding.problem()).contains(problem);
    assertThat(finding.fix()).contains(fix);
  }

  @Test
  void aHealthyClusterHasNoFindings() {
    assertThat(judgeAll(GPU_SETTINGS, facts -> {})).isEmpty();
    assertThat(judgeAll(CPU_SETTINGS, facts -> facts.gpuFiles = 0)).isEmpty();
  }

  @ParameterizedTest
  @CsvSource({
    "13.0, 2.27.5, 26.08.1, ERROR, 'NCCL is 2.27.5 here, but 2.28.3 on executors 1-2', of NCCL",
    "13.0, 2.28.3, 26.06.0, ERROR, 'cuDF is 26.06.0 here, but 26.08.1', of cuDF",
    "13.1, 2.28.3, 26.08.1, WARNING, 'CUDA is 13.1 here, but 13.0', of CUDA",
    "13.0, 2.28.3, '', WARNING, cuDF is missing, --jars"
  })
  void theExecutorWithOtherVersionsIsNamed(
      String cuda, String nccl, String cudf, Severity severity, String problem, String fix) {
    assertOnly(
        judgeOdd(facts -> facts.versions = new Versions(cuda, nccl, "", cudf)),
        severity,
        "0",
        problem,
        fix);
  }

  @Test
  void anotherDriverIsAWarningAndAnUnknownOneIsNot() {
    assertOnly(judgeOdd(facts -> facts.driver = "590.44"), WARNING, "0", "590.44", "driver");
    assertThat(judgeOdd(facts -> facts.driver = "")).isEmpty();
  }

  @ParameterizedTest
  @CsvSource({
    "1, libnccl.so.2 is version 2.21.5., spark.executor.extraLibraryPath",
    "0, libnccl.so.2 is version 2.21.5., shows no GPU in /dev",
    "1, no CUDA-capable device is detected (CUDA error 100), Unset CUDA_VISIBLE_DEVICES"
  })
  void theFixForLibrariesDependsOnWhetherThereIsAGpu(int gpuFiles, String message, String fix) {
    List<Finding> findings =
        judgeAll(
            GPU_SETTINGS,
            facts -> {
              facts.gpuFiles = gpuFiles;
              facts.failedSteps.add(new FailedStep(SetupStep.LOAD_LIBRARIES, message));
            });
    assertOnly(findings, ERROR, "0 1 2", message, fix);
  }

  @Test
  void aGpuThatTwoExecutorsHoldIsAnError() {
    assertOnly(judgeOdd(facts -> facts.gpu = "GPU-2"), ERROR, "0 2", "GPU-2", "different GPUs");
  }

  @Test
  void aFullGpuIsAWarning() {
    assertOnly(
        judgeOdd(facts -> facts.freeOnGpu = 640L << 20), WARNING, "0", "1.0 GiB", "gpu.reserve");
  }

  @ParameterizedTest
  @CsvSource({"0.25, a whole GPU", "2, only the first"})
  void aTaskAmountOtherThanOneIsAWarning(String amount, String problem) {
    Map<String, String> conf = with(GPU_SETTINGS, "spark.task.resource.gpu.amount", amount);
    assertOnly(judgeAll(conf, facts -> {}), WARNING, "", problem, "Set it to 1");
  }

  @Test
  void gpusThatSparkDoesNotHandOutAreAWarningUnlessTheCpuWasChosen() {
    assertOnly(
        judgeAll(CPU_SETTINGS, facts -> {}),
        WARNING,
        "0 1 2",
        "collectives run on the CPU",
        "spark.executor.resource.gpu.amount=1");
    assertThat(judgeAll(with(CPU_SETTINGS, "spark.collectives.backend", "cpu"), facts -> {}))
        .isEmpty();
  }

  @Test
  void loopbackIsAnErrorOnlyBetweenMachines() {
    assertOnly(
        judgeOdd(facts -> facts.network = LOOPBACK), ERROR, "0", "127.0.0.1", "networkInterface");
    Consumer<FactsBuilder> oneMachine =
        facts -> {
          facts.machine = "node";
          facts.network = LOOPBACK;
          facts.variables.put("NCCL_SOCKET_IFNAME", "lo");
        };
    assertThat(judgeAll(GPU_SETTINGS, oneMachine)).isEmpty();
  }

  @ParameterizedTest
  @CsvSource({
    "eth1, ERROR, 'This host has: lo, eth0, ib0'",
    "=eth, ERROR, no interface",
    "'^lo,eth,ib', ERROR, no interface",
    "lo, ERROR, only the loopback",
    "'^=eth0,ib0', ERROR, only the loopback",
    "^docker, WARNING, first match is the loopback"
  })
  void aPatternThatFindsNcclNoWayOutIsNamed(String pattern, Severity severity, String problem) {
    assertOnly(
        judgeOdd(facts -> facts.variables.put("NCCL_SOCKET_IFNAME", pattern)),
        severity,
        "0",
        problem,
        "NCCL_SOCKET_IFNAME");
  }

  @ParameterizedTest
  @CsvSource({"eth", "=eth0", "'en,ib'", "'^lo,docker'", "eth0:1"})
  void aGoodPatternWinsOverSparksAddress(String pattern) {
    Consumer<FactsBuilder> chosen =
        facts -> {
          facts.network = LOOPBACK;
          facts.variables.put("NCCL_SOCKET_IFNAME", pattern);
        };
    assertThat(judgeOdd(chosen)).isEmpty();
  }

  @Test
  void aContainersDefaultSharedMemoryIsTooLittleForNccl() {
    assertOnly(
        judgeOdd(facts -> facts.freeShared = 64L << 20), WARNING, "0", "/dev/shm", "1.0 GiB");
  }

  @Test
  void theSharedMemoryThatCpuRanksWantGrowsWithTheirNumberOnAMachine() {
    Consumer<FactsBuilder> small =
        facts -> {
          facts.gpuFiles = 0;
          facts.freeShared = 64L << 20;
        };
    Consumer<FactsBuilder> crowded = small.andThen(facts -> facts.machine = "node");
    assertThat(judgeAll(CPU_SETTINGS, small)).isEmpty();
    assertOnly(judgeAll(CPU_SETTINGS, crowded), WARNING, "0 1 2", "24 ranks", "224.1 MiB");
    assertThat(judgeAll(with(CPU_SETTINGS, "spark.task.cpus", "4"), crowded)).isEmpty();
    assertThat(judgeAll(with(CPU_SETTINGS, "spark.collectives.sharedMemory", "false"), crowded))
        .isEmpty();
  }

  @Test
  void tooFewExecutorsAreAnErrorWhereTheirNumberIsNotJustALimit() {
    AwaitedSlots count = new AwaitedSlots(7, OptionalInt.of(8));
    Duration wait = Duration.ofMinutes(2);
    String problem = "ask for 8 slots, but only 7 came within 120 s";
    assertOnly(ExecutorCountCheck.ofSlots(count, "yarn", wait), ERROR, "", problem, "resourceWait");
    assertOnly(
        ExecutorCountCheck.ofSlots(count, "spark://m", wait), WARNING, "", problem, "cores.max");
    assertThat(ExecutorCountCheck.ofSlots(new AwaitedSlots(7, OptionalInt.empty()), "yarn", wait))
        .isEmpty();
  }
}
