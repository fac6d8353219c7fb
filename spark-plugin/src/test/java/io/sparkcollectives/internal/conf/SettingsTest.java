package io.sparkcollectives.internal.conf;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.internal.protocol.FailureConfig;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SettingsTest {
  private static final Map<String, String> GPU_CLUSTER =
      Map.of("spark.master", "yarn", SparkSettings.EXECUTOR_GPUS, "2");

  @Test
  void hasTheDocumentedDefaults() {
    FailureConfig failureConfig =
        new FailureConfig(Duration.ofMinutes(30), Duration.ofSeconds(60), 3, true, false);
    assertThat(Settings.read(Map.of(), Map.of()))
        .isEqualTo(
            new Settings(
                Backend.CPU,
                failureConfig,
                Duration.ofMinutes(2),
                "",
                true,
                Duration.ofMinutes(1),
                "rank0",
                false,
                Duration.ofSeconds(30),
                Map.of()));
  }

  @Test
  void choosesNcclOnlyWhereSparkHandsOutGpus() {
    assertThat(Settings.read(GPU_CLUSTER, Map.of()).backend()).isEqualTo(Backend.NCCL);
    Map<String, String> local =
        Map.of("spark.master", "local[2]", SparkSettings.EXECUTOR_GPUS, "2");
    assertThat(Settings.read(local, Map.of()).backend()).isEqualTo(Backend.CPU);
  }

  @ParameterizedTest
  @CsvSource({
    "backend, gpu, 'one of auto, nccl, cpu'",
    "timeout, soon, a time",
    "timeout, 0s, at least 1ms",
    "timeout, -5s, a time",
    "loadTimeout, 0s, at least 1ms",
    "stallTimeout, 1.5s, whole units",
    "stallTimeout, 10ms, at least 500ms",
    "maxRecoveries, -1, a whole number",
    "blockingWait, yes, 'one of true, false'",
    "timeOut, 1s, not a setting"
  })
  void namesABadSetting(String name, String value, String cure) {
    assertThatThrownBy(() -> Settings.read(Map.of(Setting.PREFIX + name, value), Map.of()))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContainingAll(Setting.PREFIX + name, cure);
  }

  @ParameterizedTest
  @CsvSource({
    "0, 0, false, false",
    "0, 1, false, true",
    "1, 0, true, false",
    "2, 1, true, true",
    "3, 0, true, false"
  })
  void readsNcclsVariables(String async, String blocking, boolean isAsync, boolean isBlocking) {
    FailureConfig failureConfig =
        Settings.read(
                Map.of(),
                Map.of("NCCL_ASYNC_ERROR_HANDLING", async, "NCCL_BLOCKING_WAIT", blocking))
            .failureConfig();
    assertThat(List.of(failureConfig.asyncErrorHandling(), failureConfig.blockingWait()))
        .containsExactly(isAsync, isBlocking);
  }

  @Test
  void cutsTimesWhoseNanosecondsWouldOverflow() {
    Map<String, String> conf = Map.of(Settings.KEEP_COMMUNICATOR.key(), "999999d");
    assertThat(Settings.read(conf, Map.of()).keepCommunicator()).isEqualTo(FailureConfig.LONGEST);
  }

  @Test
  void aSettingWinsOverItsVariable() {
    Map<String, String> conf = Map.of(Settings.BLOCKING_WAIT.key(), "false");
    assertThat(
            Settings.read(conf, Map.of("NCCL_BLOCKING_WAIT", "1")).failureConfig().blockingWait())
        .isFalse();
  }

  @ParameterizedTest
  @CsvSource({
    "NCCL_ASYNC_ERROR_HANDLING, 4",
    "NCCL_ASYNC_ERROR_HANDLING, true",
    "NCCL_BLOCKING_WAIT, 2",
    "NCCL_COMM_BLOCKING, 1",
    "NCCL_COMM_ID, host:1234"
  })
  void namesABadVariable(String name, String value) {
    assertThatThrownBy(() -> Settings.read(GPU_CLUSTER, Map.of(name, value)))
        .hasMessageContaining(name);
    Map<String, String> conf = new HashMap<>(GPU_CLUSTER);
    conf.put("spark.executorEnv." + name, value);
    assertThatThrownBy(() -> Settings.read(conf, Map.of())).hasMessageContaining(name);
  }

  @Test
  void forwardsNcclsVariablesButNotTheHostsIdentity() {
    Map<String, String> environment =
        Map.of("NCCL_DEBUG", "INFO", "NCCL_HOSTID", "driver", "HOME", "/");
    assertThat(Settings.read(GPU_CLUSTER, environment).ncclEnvironment())
        .isEqualTo(Map.of("NCCL_DEBUG", "INFO"));
  }

  @Test
  void theManualsTableComesFromTheDeclarations() throws IOException {
    String rows =
        Settings.ALL.stream()
            .map(
                s ->
                    "| `%s` | %s | %s |"
                        .formatted(
                            s.name(),
                            s.byDefault().isEmpty() ? "none" : "`" + s.byDefault() + "`",
                            s.text()))
            .collect(joining("\n"));
    assertThat(Files.readString(Path.of("../docs/settings.md"))).contains(rows);
  }
}
