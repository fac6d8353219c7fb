package io.sparkcollectives.internal.doctor;

import io.sparkcollectives.internal.executor.ProbeResult.FailedStep;
import java.util.ArrayList;
import java.util.List;

/** Judges the executors' facts. What only may go wrong is a warning, and the allreduce decides. */
final class ExecutorChecks {
  private ExecutorChecks() {}

  static List<Finding> of(ClusterFacts cluster) {
    List<Finding> findings = new ArrayList<>();
    for (ExecutorFacts executor : cluster.executors()) {
      for (FailedStep failedStep : executor.probe().failedSteps()) {
        findings.add(Finding.error(failedStep.message(), fix(failedStep, executor)).on(executor));
      }
    }
    findings.addAll(GpuCheck.of(cluster));
    findings.addAll(VersionCheck.of(cluster));
    findings.addAll(NetworkCheck.of(cluster));
    findings.addAll(SharedMemoryCheck.of(cluster));
    return Finding.fold(findings);
  }

  private static String librariesFix(FailedStep failedStep, ExecutorFacts executor) {
    if (executor.machine().gpuFiles() == 0) {
      return "This host shows no GPU in /dev. Run on hosts or in containers that have one, with"
          + " NCCL and CUDA, or set spark.collectives.backend=cpu.";
    }
    // That is cudaErrorNoDevice: the libraries did load.
    return failedStep.message().contains("(CUDA error 100)")
        ? "This host has a GPU, but CUDA hides it. Unset CUDA_VISIBLE_DEVICES for the executor, or"
            + " make it list that GPU."
        : "Name the directories of NCCL and CUDA in spark.executor.extraLibraryPath. CUDA 13"
            + " needs NVIDIA's driver 580 or later, and CUDA 12 needs 525.";
  }

  private static String fix(FailedStep failedStep, ExecutorFacts executor) {
    return switch (failedStep.step()) {
      case FIND_INTERFACE ->
          "List an interface of each host in spark.collectives.networkInterface, with commas"
              + " between them, or remove it to use Spark's own.";
      case CHECK_VARIABLES ->
          "The variable comes from the executor's own environment: look in the worker's"
              + " conf/spark-env.sh, in the image, and in NCCL_CONF_FILE, ~/.nccl.conf and"
              + " /etc/nccl.conf.";
      case LOAD_LIBRARIES -> librariesFix(failedStep, executor);
      case TAKE_GPU ->
          "Compare the discovery script's output with nvidia-smi on that host, and see there"
              + " whether another process holds the GPU.";
      case LOAD_CUDF ->
          "Pass one copy of cuDF, built for this CUDA. Collectives also run with none, and then"
              + " reduce rows on the host.";
    };
  }
}
