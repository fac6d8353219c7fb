package io.sparkcollectives.group;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.ReduceOp;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;
import org.junit.jupiter.api.Test;

class FlightTableTest {
  private static final Charter CHARTER =
      new Charter(
          new GroupId(0, 0),
          1000,
          new Limits(Duration.ofMinutes(1), Duration.ofMinutes(1), 3, true, false));

  private static String tableOf(IntUnaryOperator callsMade) {
    List<Seat> seats = new ArrayList<>();
    for (int rank = 0; rank < CHARTER.size(); rank++) {
      Call call = new Call("allReduce", ElementType.FLOAT32, 8, ReduceOp.SUM, Call.ANY, "");
      List<Entry> last = List.of(new Entry(Lane.ofTeam(0), callsMade.applyAsInt(rank), call));
      Pending pending = rank == 417 ? null : new Pending(last, true, true, 0, 0);
      Seat seat = new Seat(rank, 0);
      seat.accept(
          new Report(
              CHARTER,
              rank,
              new Identity("e", "h"),
              "",
              Usage.NONE,
              1,
              0,
              0,
              Activity.RUNNING,
              pending,
              List.of(),
              last,
              true,
              false,
              null,
              null),
          0);
      seats.add(seat);
    }
    return FlightTable.of(seats, CHARTER, 0);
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
