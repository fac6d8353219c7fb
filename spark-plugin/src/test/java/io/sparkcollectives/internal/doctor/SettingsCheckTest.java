package io.sparkcollectives.internal.doctor;

import static io.sparkcollectives.internal.doctor.ExecutorChecksTest.assertOnly;
import static io.sparkcollectives.internal.doctor.FactsBuilder.GPU_SETTINGS;
import static io.sparkcollectives.internal.doctor.Finding.Severity.ERROR;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SettingsCheckTest {
  private static SettingsCheck check(String key, String value, Map<String, String> environment) {
    Map<String, String> conf = new HashMap<>(GPU_SETTINGS);
    conf.put(key, value);
    return SettingsCheck.of(conf, environment);
  }

  @ParameterizedTest
  @CsvSource({
    "spark.collectives.backend, gpu, 'must be one of auto, nccl, cpu'",
    "spark.collectives.clientTimeout, 1s, at least 3s",
    "spark.executorEnv.NCCL_COMM_BLOCKING, 1, no abort can reach",
    "spark.executorEnv.NCCL_BLOCKING_WAIT, yes, 'must be one of 0, 1'"
  })
  void aBadSettingIsSetAside(String key, String value, String problem) {
    SettingsCheck check = check(key, value, Map.of());
    assertOnly(check.findings(), ERROR, "", problem, key);
    assertThat(check.setAside()).containsExactly(key);
    assertThat(check.canStart()).isTrue();
  }

  @ParameterizedTest
  @CsvSource({
    "spark.executor.resource.gpu.amount, 0.5, whole GPUs",
    "spark.executor.resource.gpu.amount, one, whole GPUs",
    "spark.task.resource.gpu.amount, half, not a number"
  })
  void anAmountThatSparkCannotReadStopsTheStart(String key, String value, String problem) {
    SettingsCheck check = check(key, value, Map.of());
    assertOnly(check.findings(), ERROR, "", problem, "Set it to 1");
    assertThat(check.canStart()).isFalse();
  }

  @Test
  void barrierStagesUnderDynamicAllocationAreSetAsideHoweverTheyAreSpelt() {
    Map<String, String> conf = new HashMap<>(GPU_SETTINGS);
    conf.put("spark.dynamicAllocation.enabled", "true");
    conf.put("spark.collectives.scheduling", "BARRIER");
    assertOnly(
        SettingsCheck.of(conf, Map.of()).findings(), ERROR, "", "Spark refuses", "scheduling");
  }

  @Test
  void aVariableOfTheDriverStopsTheStartOnlyWhereItWouldCount() {
    Map<String, String> environment = Map.of("NCCL_COMM_BLOCKING", "1");
    SettingsCheck check = SettingsCheck.of(GPU_SETTINGS, environment);
    assertOnly(check.findings(), ERROR, "", "NCCL_COMM_BLOCKING", "the driver's shell");
    assertThat(check.canStart()).isFalse();

    assertThat(check("spark.collectives.backend", "cpu", environment).findings()).isEmpty();
    assertThat(check("spark.executorEnv.NCCL_COMM_BLOCKING", "0", environment).findings())
        .isEmpty();
  }
}
