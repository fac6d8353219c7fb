package io.sparkcollectives.internal.executor;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.internal.conf.SparkSettings;
import io.sparkcollectives.internal.protocol.RankLocation;
import io.sparkcollectives.testing.Sample;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.spark.resource.ResourceInformation;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class GpuAssignmentTest {
  private static final List<String> TWO_GPUS = List.of("GPU-aaaa-1", "GPU-bbbb-2");

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "2 | 2,3 | 0",
        "3 | 2,3 | 1",
        "2 | 3, 2 | 1",
        "0 | 2,3 | 0",
        "1 | 2,3 | 1",
        "1 | | 1",
        "0 | 1,0 | 1",
        "GPU-bbbb-2 | 2,3 | 1",
        "GPU-aaaa | | 0",
        "MIG-bbbb-2 | | 1",
        "MIG-dddd | MIG-cccc,MIG-dddd | 1"
      })
  void mapsSparksAddressToCudasNumber(String address, String visible, int ordinal) {
    assertThat(GpuResourceAddresses.toOrdinal(address, visible, TWO_GPUS)).isEqualTo(ordinal);
  }

  @ParameterizedTest
  @ValueSource(strings = {"4", "GPU-cccc", "MIG-cccc", "first"})
  void refusesAGpuThatIsNotVisible(String address) {
    assertThatThrownBy(() -> GpuResourceAddresses.toOrdinal(address, "2,3", TWO_GPUS))
        .hasMessageContainingAll(address, "CUDA_VISIBLE_DEVICES is 2,3");
  }

  @Test
  void aContainersOnlyMigInstanceIsItsOwn() {
    assertThat(GpuResourceAddresses.toOrdinal("MIG-cccc", null, List.of("GPU-aaaa"))).isZero();
  }

  @ParameterizedTest
  @CsvSource({
    "nvidia1, 2, , true",
    "nvidia1, 1, , false",
    "nvidiactl, 3, , false",
    "nvidia1, 2, NCCL_P2P_DISABLE, false"
  })
  void anIsolatedExecutorIsAHostOfItsOwn(
      String denied, int gpus, String set, boolean own, @TempDir Path dev) throws IOException {
    for (String name : List.of("nvidia0", "nvidia1", "nvidia2", "nvidiactl")) {
      Files.createFile(dev.resolve(name));
    }
    Map<String, String> variables =
        GpuIsolation.variables(
            dev,
            file -> !file.endsWith(denied),
            gpus,
            name -> Optional.of("1").filter(value -> name.equals(set)));
    assertThat(variables.containsKey("NCCL_HOSTID")).isEqualTo(own);
  }

  /** The RAPIDS Accelerator's executors fail to start on any other address. */
  @Test
  void theManualsDiscoveryScriptPrintsNumbers(@TempDir Path bin) throws Exception {
    Path smi =
        Files.writeString(
            bin.resolve("nvidia-smi"),
            "#!/bin/sh\n"
                + "case $1 in *=index) printf '0\\n"
                + "1\\n"
                + "' ;; *) printf 'GPU-a\\n"
                + "GPU-b\\n"
                + "' ;; esac\n");
    assertThat(smi.toFile().setExecutable(true)).isTrue();
    Sample script =
        Sample.all().filter(each -> each.code().contains("--query-gpu")).findFirst().orElseThrow();
    ProcessBuilder shell = new ProcessBuilder("sh", "-c", script.code());
    shell.environment().merge("PATH", bin.toString(), (rest, first) -> first + ":" + rest);
    String json = new String(shell.start().getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    assertThat(ResourceInformation.parseJson(json).addresses()).containsExactly("0", "1");
  }

  @Test
  void namesTwoRanksOnOneGpu() {
    List<RendezvousMessage> all =
        Stream.of("GPU-a", "GPU-b", "GPU-a")
            .map(
                gpu ->
                    RendezvousMessage.decode(
                        new RendezvousMessage(new RankLocation("7", "node"), gpu, new byte[0])
                            .encode()))
            .toList();
    RendezvousMessage.checkOneRankEachGpu(all.subList(0, 2));
    assertThatThrownBy(() -> RendezvousMessage.checkOneRankEachGpu(all))
        .hasMessageContainingAll(
            "rank 0 (executor 7 on node) and rank 2", "GPU-a", SparkSettings.TASK_GPUS);
  }
}
