package io.sparkcollectives.tools;

import static io.sparkcollectives.tools.Doctor.FIT;
import static io.sparkcollectives.tools.Doctor.UNFIT;
import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.testing.ExecutorOnlyPlugin;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** The whole tool, on the CPU backend. */
@Timeout(600)
@Tag("slow")
class DoctorTest {
  /** Ends its executor as soon as a task starts there. */
  public static final class Crash extends ExecutorOnlyPlugin {
    @Override
    public void onTaskStart() {
      Runtime.getRuntime().halt(99);
    }
  }

  @Test
  void aHealthyClusterIsFit() {
    DoctorRun run = DoctorRun.onCluster(2, Map.of());
    run.assertIs(
        FIT,
        "backend CPU",
        "executors 0 on HOST 1 on HOST cores 1",
        "interface lo",
        "on 2 ranks in",
        "every value is right",
        "1 within a host: slowest",
        "The cluster is fit: 0 errors");
    assertThat(run.out()).containsPattern("/dev/shm [0-9.]+ \\w*B, at least [0-9.]+ \\w*B free");
  }

  @Test
  void allFaultsOfTheSettingsAndTheExecutorsAreNamedInOneRun(@TempDir Path directory)
      throws IOException {
    Path ncclConf = Files.writeString(directory.resolve("nccl.conf"), "NCCL_SOCKET_IFNAME=nosuch1");
    DoctorRun run =
        DoctorRun.onCluster(
            1,
            Map.of(
                "spark.master",
                "local-cluster[1,1,16384]",
                "spark.collectives.backend",
                "nccl",
                "spark.collectives.timeout",
                "soon",
                "spark.collectives.networkInterface",
                "nosuch0",
                "spark.dynamicAllocation.enabled",
                "true",
                "spark.collectives.scheduling",
                "barrier",
                "spark.executorEnv.NCCL_COMM_ID",
                "anywhere",
                "spark.executorEnv.NCCL_CONF_FILE",
                ncclConf.toString(),
                // No library is found for this platform, even on a host that has NCCL.
                "spark.executor.extraJavaOptions",
                "-Dorg.bytedeco.javacpp.platform=none"));
    run.assertIs(
        UNFIT,
        "NCCL not loaded",
        "allreduce no result",
        "ERROR spark.collectives.timeout is \"soon\"",
        "ERROR spark.collectives.scheduling is barrier",
        "ERROR NCCL_COMM_ID would make all groups meet",
        "ERROR executor 0 on HOST: spark.collectives.networkInterface is \"nosuch0\"",
        "ERROR executor 0 on HOST: NCCL (libnccl.so.2) or the CUDA 13 runtime",
        "For CUDA 12, use spark-collectives-cuda12_2.1",
        "ERROR executor 0 on HOST: NCCL_SOCKET_IFNAME is \"nosuch1\"",
        "WARNING The backend is NCCL, but Spark hands out no GPUs",
        "WARNING executor 0 on HOST: cuDF is missing",
        "NOT fit: 6 errors");
  }

  @Test
  void anExecutorThatDiesInTheAllReduceIsNamed() {
    DoctorRun run = DoctorRun.onCluster(1, Map.of("spark.plugins", Crash.class.getName()));
    run.assertIs(UNFIT, "ERROR Failed while running an allreduce", "executor 0");
  }

  @Test
  void executorsThatNeverComeAreAnError() {
    DoctorRun run =
        DoctorRun.submitted(
            Map.of(
                "spark.master", "local-cluster[1,1,1024]",
                "spark.executor.resource.gpu.amount", "1",
                "spark.task.resource.gpu.amount", "1",
                "spark.collectives.resourceWait", "1s"));
    run.assertIs(
        UNFIT, "executors none", "ERROR No executor with a slot for a rank came within 1 s");
  }

  @Test
  void aBadSettingFromSparkSubmitIsLeftOutAndTheRestIsChecked() {
    String misspelt = "spark.collectives.timeOut";
    System.setProperty(misspelt, "1s");
    try {
      DoctorRun run =
          DoctorRun.submitted(
              Map.of(
                  misspelt,
                  "1s",
                  "spark.master",
                  "local[3]",
                  "spark.serializer",
                  "org.apache.spark.serializer.KryoSerializer"));
      run.assertIs(
          UNFIT,
          "ERROR spark.collectives.timeOut is not a setting",
          "on 3 ranks in",
          "every value is right",
          "1 within an executor",
          "NOT fit: 1 error,");
    } finally {
      System.clearProperty(misspelt);
    }
  }

  @Test
  void aSparkThatCannotStartIsAnError() {
    DoctorRun.submitted(Map.of("spark.master", "nonsense"))
        .assertIs(UNFIT, "ERROR Failed while starting Spark", "nonsense", "fix Check --master");
  }

  @Test
  void aWrongArgumentGetsTheUsage() {
    DoctorRun run = DoctorRun.submitted(Map.of(), "--master", "yarn");
    assertThat(run.status()).isEqualTo(Doctor.BAD_USAGE);
    assertThat(run.err()).contains("Unknown argument \"--master\"", "Usage: spark-submit");
  }
}
