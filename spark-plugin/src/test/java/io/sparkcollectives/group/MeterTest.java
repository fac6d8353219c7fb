package io.sparkcollectives.group;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.LocalGroup;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.rank.RankHandle;
import io.sparkcollectives.testing.ForwardingTransport;
import io.sparkcollectives.testing.Marks;
import io.sparkcollectives.testing.Sabotage;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** What counts as an operation, as data and as waiting, over real sockets. */
@Timeout(300)
class MeterTest {
  private static Usage usage(Communicator comm) {
    return new RankHandle(comm).context().usage();
  }

  @Test
  void eachCallCountsOnceWhenItHasEnded() {
    LocalGroup.run(
        2,
        comm -> {
          new RankHandle(comm).context().agreeOnMax(new long[] {1});
          assertThat(usage(comm)).extracting(Usage::operations, Usage::bytes).containsOnly(0L);

          comm.broadcast(Buffer.wrap(new int[100]), 0);
          comm.async().allReduce(Buffer.wrap(new long[50]), ReduceOp.SUM).await();
          assertThat(usage(comm).operations()).isEqualTo(2);
          assertThat(usage(comm).bytes()).isEqualTo(400 + 2 * 400);

          // Its sizes travel first, in a phase of their own.
          comm.allGather(Buffer.wrap(new byte[5000])).close();
          assertThat(usage(comm).operations()).isEqualTo(3);
          assertThat(usage(comm).bytes() - 1200).isBetween(10_000L, 10_100L);
          return 0;
        });
  }

  @Test
  void aWaitShowsWhileItLasts() {
    CompletableFuture<Communicator> waiter = new CompletableFuture<>();
    LocalGroup.run(
        2,
        comm -> {
          if (comm.rank() == 0) {
            waiter.complete(comm);
          } else {
            Marks.awaitTrue("rank 0 to wait", () -> usage(waiter.join()).waitNanos() > 100_000_000);
            assertThat(usage(comm).waitNanos()).isZero();
          }
          comm.barrier();
          return 0;
        });
  }

  @Test
  void timeBehindTheRanksOwnKernelsIsNotWaiting() {
    LocalGroup.run(
        1,
        comm -> {
          AtomicInteger polls = new AtomicInteger();
          Sabotage.wrap(
              comm,
              real ->
                  new ForwardingTransport(real) {
                    @Override
                    public Progress poll(long maxWaitNanos) {
                      if (polls.incrementAndGet() <= 5) {
                        assertThat(usage(comm).waitNanos()).isZero();
                        // Only connecting has finished.
                        return new Progress(1, false, 0);
                      }
                      return super.poll(maxWaitNanos);
                    }
                  });
          comm.barrier();
          assertThat(polls).hasValueGreaterThan(5);
          assertThat(usage(comm).waitNanos()).isPositive();
          return 0;
        });
  }
}
