package io.sparkcollectives.internal.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;

class SequenceLogTest {
  /** Returns the numbers of the hashes in a heartbeat, after calls from 1 to {@code last}. */
  private static List<Long> reported(long last, int stride) {
    SequenceLog log = new SequenceLog(SequenceId.observed(1, "a group", ""), 64);
    for (long number = 1; number <= last; number += stride) {
      var unused = log.add(number, CallSignature.named("barrier"));
    }
    return log.digest(last, false).hashes().stream()
        .map(SequenceDigest.RunningHash::number)
        .toList();
  }

  @Test
  void aHeartbeatHasTheLastMultipleOfEachPowerOfTwo() {
    assertThat(reported(1000, 1))
        .containsExactly(512L, 768L, 896L, 960L, 992L, 997L, 998L, 999L, 1000L);
  }

  @Test
  void theNextCallStandsForAMultipleThatIsSkipped() {
    assertThat(reported(1001, 2))
        .containsExactly(513L, 769L, 897L, 961L, 993L, 995L, 997L, 999L, 1001L);
  }
}
