package io.sparkcollectives.internal.scheduling;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ConfiguredSlotLimitTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "local-cluster[3,2,1024] | | false | 6",
        "local-cluster[3,2,1024] | executor.resource.gpu.amount=1 | true | 3",
        "spark://m:7077 | cores.max=8 task.cpus=2 | false | 4",
        "spark://m:7077 | cores.max=8 executor.cores=4 executor.resource.gpu.amount=1 | true | 2",
        "spark://m:7077 | executor.cores=4 | false | 2147483647",
        "yarn | executor.instances=5 executor.cores=3 task.cpus=2 | false | 5",
        "k8s://api | executor.instances=4 executor.cores=8 executor.resource.gpu.amount=2 | true |"
            + " 8"
      })
  void knowsHowManySlotsTheSettingsAllow(String master, String settings, boolean gpus, int slots) {
    Map<String, String> conf = new HashMap<>(Map.of("spark.master", master));
    Stream.ofNullable(settings)
        .flatMap(all -> Stream.of(all.split(" ")))
        .map(setting -> setting.split("=", 2))
        .forEach(pair -> conf.put("spark." + pair[0], pair[1]));
    assertThat(ConfiguredSlotLimit.of(conf, gpus)).isEqualTo(slots);
  }
}
