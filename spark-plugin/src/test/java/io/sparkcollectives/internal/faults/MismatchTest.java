package io.sparkcollectives.internal.faults;

import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.CollectiveMismatchException;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.RankJobs;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Tag("contract")
@Timeout(300)
@Tag("scheduling")
class MismatchTest {
  private static void assertMismatch(int ranks, RankJobs.Code<?> code, String... parts) {
    assertThatThrownBy(() -> RankJobs.run(ranks, code))
        .cause()
        .isInstanceOf(CollectiveMismatchException.class)
        .hasMessageContainingAll(parts);
  }

  /** Returns code that agrees on two calls first. */
  private static RankJobs.Code<Boolean> third(Step step) {
    return comm -> {
      comm.barrier();
      comm.barrier();
      step.run(comm, comm.rank() == 0);
      return true;
    };
  }

  private interface Step extends Serializable {
    void run(Communicator comm, boolean isFirstRank);
  }

  @Test
  void countsDiffer() {
    assertMismatch(
        2,
        third((comm, first) -> comm.allReduce(new float[first ? 409_600 : 409_598], ReduceOp.SUM)),
        "operation 3",
        "rank 0 passed 409600 elements, rank 1 passed 409598",
        "rank 1 (executor ");
  }

  @Test
  void typesDiffer() {
    assertMismatch(
        2,
        third(
            (comm, first) ->
                comm.allReduce(
                    comm.allocate(first ? ElementType.INT32 : ElementType.FLOAT32, 8),
                    ReduceOp.SUM)),
        "rank 0 passed INT32, rank 1 passed FLOAT32");
  }

  @Test
  void reductionsDifferInALoopThatNeverEnds() {
    assertMismatch(
        2,
        comm -> {
          for (int call = 1; ; call++) {
            comm.allReduce(
                new int[1], call == 77 && comm.rank() == 1 ? ReduceOp.MAX : ReduceOp.SUM);
          }
        },
        "operation 77: rank 0 passed SUM, rank 1 passed MAX");
  }

  @Test
  void rootsDiffer() {
    assertMismatch(
        2,
        third((comm, first) -> comm.broadcast(Buffer.wrap(new int[1]), comm.rank())),
        "rank 0 passed root 0, rank 1 passed root 1");
  }

  @Test
  void oneRankMakesAnotherCall() {
    assertMismatch(
        4,
        third(
            (comm, first) -> {
              if (comm.rank() == 2) {
                comm.allGather(Buffer.wrap(new long[3]));
              } else {
                comm.allReduce(new long[3], ReduceOp.SUM);
              }
            }),
        "operation 3: rank 0 called allReduce, rank 2 called allGather",
        "allReduce(3 INT64, SUM) on rank 0",
        "allGather(INT64) on rank 2");
  }

  @Test
  void twoRanksReturnEarly(@TempDir Path directory) {
    MarkerFiles markers = new MarkerFiles(directory);
    assertThatThrownBy(
            () ->
                RankJobs.run(
                    4,
                    comm -> {
                      // A rank that starts a second after the others has not yet returned.
                      markers.set("started-" + comm.rank(), true);
                      List.of(2, 3).forEach(rank -> markers.await("started-" + rank));
                      if (comm.rank() < 2) {
                        comm.allReduce(new double[1], ReduceOp.SUM);
                      }
                      return true;
                    }))
        .cause()
        .isInstanceOf(CollectiveMismatchException.class)
        .hasMessageMatching("rank 2 .*, rank 3 .* returned without operation 1, allReduce.*");
  }

  @Test
  void bothRanksReceiveFirst() {
    assertMismatch(
        2,
        third((comm, first) -> comm.recv(Buffer.wrap(new int[1]), first ? 1 : 0)),
        "cycle of 2",
        "waits for rank 1 at message 1 from rank 1 to rank 0, recv(1 INT32)",
        "waits for rank 0 at message 1 from rank 0 to rank 1");
  }

  @Test
  void aMessageDiffersFromItsReceive() {
    assertMismatch(
        2,
        third(
            (comm, first) -> {
              if (first) {
                comm.send(Buffer.wrap(new int[3]), 1);
              } else {
                comm.recv(Buffer.wrap(new int[4]), 0);
              }
            }),
        "message 1 from rank 0 to rank 1: rank 0 passed 3 elements, rank 1 passed 4");
  }

  @Test
  void aMessageIsNeverTakenForPartOfAGather() {
    assertMismatch(
        2,
        third(
            (comm, first) -> {
              if (!first) {
                comm.async().send(Buffer.wrap(new int[] {1}), 0);
              }
              comm.async().gather(Buffer.wrap(new int[] {2}), 0);
              if (first) {
                comm.recv(Buffer.wrap(new int[1]), 1);
              }
            }),
        "rank 0",
        "rank 1");
  }

  @Test
  void aMessageInAGroupIsNeverTakenForPartOfItsAllToAll() {
    assertMismatch(
        2,
        third(
            (comm, first) -> {
              Runnable exchange =
                  () -> comm.allToAll(Buffer.wrap(new int[2]), Buffer.wrap(new int[2]));
              if (first) {
                comm.recv(Buffer.wrap(new int[1]), 1);
                exchange.run();
              } else {
                comm.group(
                    () -> {
                      comm.send(Buffer.wrap(new int[1]), 0);
                      exchange.run();
                    });
              }
            }),
        "Ranks disagree on message 1 from rank 1 to rank 0");
  }

  @Test
  void onlyOneRankGivesAnOutput() {
    assertMismatch(
        2,
        third(
            (comm, first) -> {
              if (first) {
                comm.allGather(Buffer.wrap(new int[2]), Buffer.wrap(new int[4]));
              } else {
                comm.allGather(Buffer.wrap(new int[2]));
              }
            }),
        "rank 0 called allGather(2 INT32, into an output), rank 1 called allGather(INT32)");
  }

  @Test
  void aStrayCallMeetsTheVoteOfAStep() {
    assertMismatch(
        2,
        comm -> {
          comm.withRecovery(
              () -> {
                if (comm.rank() == 1) {
                  // Of the very size that a vote has.
                  comm.allGather(Buffer.wrap(new long[2]), Buffer.wrap(new long[4]));
                }
                return 0;
              });
          throw new AssertionError("The step returned.");
        },
        "ended a withRecovery step without operation 1, allGather(2 INT64");
  }

  @Test
  void aSplitsMembersDisagree() {
    assertMismatch(
        4,
        comm -> {
          comm.split(comm.rank() / 2, 0).allReduce(new int[comm.rank() == 3 ? 2 : 1], ReduceOp.SUM);
          return true;
        },
        "operation 1 of split",
        "rank 2 passed 1 elements, rank 3 passed 2");
  }

  @Test
  void catchingTheErrorDoesNotLetAResultOut() {
    assertMismatch(
        2,
        comm ->
            catchThrowable(() -> comm.allReduce(new int[1 + comm.rank()], ReduceOp.SUM)) != null,
        "rank 0 passed 1 elements, rank 1 passed 2");
  }

  @Test
  void callsOnTwoEqualSplitsAreNeverCrossed() {
    assertMismatch(
        2,
        comm -> {
          List<Communicator> twins = List.of(comm.split(0, 0), comm.split(0, 0));
          twins.get(comm.rank()).async().allReduce(new int[1], ReduceOp.SUM);
          twins.get(1 - comm.rank()).async().allReduce(new int[1], ReduceOp.SUM);
          return true;
        },
        "rank 1 called allReduce(1 INT32, SUM, on equal split 2)");
  }
}
