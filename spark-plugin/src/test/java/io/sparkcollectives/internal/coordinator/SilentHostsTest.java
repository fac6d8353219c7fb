package io.sparkcollectives.internal.coordinator;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SilentHostsTest {
  /** A host has eight ranks. */
  @ParameterizedTest
  @CsvSource({"8, 8", "16, 0"})
  void onlySeveralAtOnceArePutDownToTheDriver(int ranks, int kills) {
    SteppedCoordinator driver = new SteppedCoordinator();
    driver.group(ranks, Duration.ofSeconds(5)).computeAll();
    driver.pass(10, () -> {});

    assertThat(driver.killed).hasSize(kills);
    assertThat(driver.messages)
        .singleElement()
        .asString()
        .contains(kills == 0 ? "the driver's network" : "frozen or cut off");
  }
}
