package io.sparkcollectives.internal.executor;

import java.io.Serializable;
import java.util.List;
import java.util.Map;

/**
 * What a rank would find in an executor's process. A text that could not be learned is empty.
 *
 * @param network where the executor's ranks would listen
 * @param gpus those that Spark gave the executor, or all visible ones where it hands out none
 * @param ncclVariables the executor's own, and those that the driver and NCCL's files add
 */
public record ProbeResult(
    Network network,
    Versions versions,
    List<Gpu> gpus,
    Map<String, String> ncclVariables,
    List<FailedStep> failedSteps)
    implements Serializable {
  public record Network(String name, String address, boolean loopback) implements Serializable {
    public static final Network NONE = new Network("", "", false);
  }

  public record Versions(String cuda, String nccl, String ncclFile, String cudf)
      implements Serializable {
    public static final Versions NONE = new Versions("", "", "", "");
  }

  /** A GPU. Two ranks whose GPUs have the same {@code name} cannot be in one group. */
  public record Gpu(String name, String model, long freeBytes) implements Serializable {}

  /** A step that failed, with the message that a job would get. */
  public record FailedStep(SetupStep step, String message) implements Serializable {}

  /** What a rank does before it can work. */
  public enum SetupStep {
    FIND_INTERFACE,
    CHECK_VARIABLES,
    LOAD_LIBRARIES,
    TAKE_GPU,
    LOAD_CUDF
  }
}
