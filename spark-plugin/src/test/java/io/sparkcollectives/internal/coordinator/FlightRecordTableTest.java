package io.sparkcollectives.internal.coordinator;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.internal.protocol.CallRecord;
import io.sparkcollectives.internal.protocol.CallSignature;
import io.sparkcollectives.internal.protocol.CallStats;
import io.sparkcollectives.internal.protocol.FailureConfig;
import io.sparkcollectives.internal.protocol.GroupId;
import io.sparkcollectives.internal.protocol.GroupSpec;
import io.sparkcollectives.internal.protocol.Heartbeat;
import io.sparkcollectives.internal.protocol.InputSize;
import io.sparkcollectives.internal.protocol.OutputLines;
import io.sparkcollectives.internal.protocol.PendingCall;
import io.sparkcollectives.internal.protocol.RankActivity;
import io.sparkcollectives.internal.protocol.RankLocation;
import io.sparkcollectives.internal.protocol.SequenceId;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;
import org.junit.jupiter.api.Test;

class FlightRecordTableTest {
  private static final GroupSpec SPEC =
      new GroupSpec(
          new GroupId(0, 0),
          1000,
          new FailureConfig(Duration.ofMinutes(1), Duration.ofMinutes(1), 3, true, false));

  private static String tableOf(IntUnaryOperator callsMade) {
    List<RankState> states = new ArrayList<>();
    for (int rank = 0; rank < SPEC.size(); rank++) {
      CallSignature call =
          new CallSignature(
              "allReduce", ElementType.FLOAT32, 8, ReduceOp.SUM, CallSignature.ANY, "");
      List<CallRecord> last =
          List.of(new CallRecord(SequenceId.ofCollectives(0), callsMade.applyAsInt(rank), call));
      PendingCall pending = rank == 417 ? null : new PendingCall(last, true, true, 0, 0);
      RankState state = new RankState(rank, 0);
      state.accept(
          new Heartbeat(
              SPEC,
              rank,
              new RankLocation("e", "h"),
              "",
              CallStats.NONE,
              1,
              0,
              0,
              RankActivity.RUNNING,
              0,
              InputSize.NONE,
              pending,
              false,
              List.of(),
              last,
              true,
              false,
              null,
              null,
              null,
              List.of(),
              OutputLines.NONE,
              ""),
          0);
      states.add(state);
    }
    return FlightRecordTable.of(states, SPEC, 0);
  }

  @Test
  void foldsLikeRanksAndPutsTheOddOneFirst() {
    assertThat(tableOf(rank -> rank == 417 ? 6 : 7))
        .isEqualTo(
            """
            ranks          state                    last calls
            417            is running its own code  #6 allReduce(8 FLOAT32, SUM)
            0-416,418-999  is in #7 allReduce       #7 allReduce(8 FLOAT32, SUM)\
            """);
  }

  @Test
  void fitsAScreenWhenAllRanksDiffer() {
    assertThat(tableOf(rank -> rank + 1).lines()).hasSize(14).allMatch(line -> line.length() < 120);
  }
}
