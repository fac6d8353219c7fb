package io.sparkcollectives.internal.coordinator;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;

class OutputQueueTest {
  @Test
  void aDivertedStageTakesItsEarlierLinesAlongAndLeavesThoseOfOthers() {
    OutputQueue all = new OutputQueue();
    OutputQueue session = new OutputQueue();
    all.add(7, 0, List.of("early"));
    all.add(8, 1, List.of("another stage's"));

    all.divert(7, session);
    all.add(7, 2, List.of("late"));
    all.endDiversionsTo(session);
    all.add(7, 0, List.of("forgotten"));

    assertThat(session.take()).isEqualTo("[rank 0] early\n[rank 2] late\n");
    assertThat(all.take()).isEqualTo("[rank 1] another stage's\n[rank 0] forgotten\n");
  }
}
