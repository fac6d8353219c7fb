package io.sparkcollectives.group;

import io.sparkcollectives.CollectivesPlugin;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.transport.Operation;
import io.sparkcollectives.transport.Team;
import io.sparkcollectives.transport.Transport;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.spark.SparkEnv;
import org.apache.spark.internal.plugin.PluginEndpoint;
import org.apache.spark.internal.plugin.PluginMessage;
import org.apache.spark.rpc.RpcEndpointRef;
import org.apache.spark.util.RpcUtils;
import scala.reflect.ClassTag$;

/**
 * A whole group of real {@link Member}s on one thread of an executor. Their calls move no data, and
 * each sends the driver its own messages, as often as its {@link Watchdog} would.
 */
final class Crowd {
  private static final Limits DEFAULTS =
      new Limits(Duration.ofMinutes(30), Duration.ofSeconds(60), 3, true, false);
  private static final Call CALL =
      new Call("allReduce", ElementType.FLOAT32, 1 << 20, ReduceOp.SUM, Call.ANY, "");

  private final Charter charter;
  private final long stepNanos;
  private final long began = System.nanoTime();
  private final Ticks clock = new Ticks(System::nanoTime);
  private final RpcEndpointRef driver =
      RpcUtils.makeDriverRef(
          PluginEndpoint.class.getName(), SparkEnv.get().conf(), SparkEnv.get().rpcEnv());

  Crowd(GroupId id, int size, int millisPerVote) {
    this.charter = new Charter(id, size, DEFAULTS);
    this.stepNanos = TimeUnit.MILLISECONDS.toNanos(millisPerVote);
  }

  /** Runs steps for so long, and returns once the group has committed. */
  void run(int seconds) {
    long end = TimeUnit.SECONDS.toNanos(seconds);
    PriorityQueue<Player> queue = new PriorityQueue<>(Comparator.comparingLong(each -> each.due));
    for (int rank = 0; rank < charter.size(); rank++) {
      queue.add(new Player(rank, end));
    }
    while (!queue.isEmpty()) {
      Player next = queue.remove();
      LockSupport.parkNanos(next.due - now());
      next.play();
      if (next.member.hasFailed()) {
        throw new IllegalStateException("The group failed.", next.member.error());
      } else if (!next.member.isDecided()) {
        queue.add(next);
      }
    }
  }

  private long now() {
    return System.nanoTime() - began;
  }

  private final class Player {
    final Member member;
    private final long end;
    long due;
    private long newsAt;
    private long nextVote;
    private boolean hasNews;

    Player(int rank, long end) {
      this.end = end;
      member =
          new Member(
              charter,
              rank,
              new Identity("" + rank, "host" + rank / 8),
              (number, size) -> new Idle(),
              clock,
              Runnable::run,
              () -> hasNews = true);
      member.open(false);
      member.connect(List.of());
      while (!member.tryForm()) {
        member.advance(0);
      }
      due = charter.heartbeatNanos() * rank / charter.size();
    }

    void play() {
      if (!member.isExpectant()) {
        work();
      }
      newsAt = hasNews ? now() : newsAt;
      hasNews = false;
      byte[] answer =
          driver.askSync(
              new PluginMessage(
                  CollectivesPlugin.class.getName(), Wire.encodeReports(List.of(member.report()))),
              ClassTag$.MODULE$.apply(byte[].class));
      member.obey(Wire.decodeDirectives(answer).get(0));
      if (hasNews) {
        due = now();
      } else if (member.isExpectant()) {
        due = now() + charter.askNanos(now() - newsAt);
      } else {
        due = Math.min(now() + charter.heartbeatNanos(), nextVote);
      }
    }

    /** Begins a step, or ends one whose time is up. The last vote is the commit. */
    private void work() {
      if (member.isInStep() || nextVote == end) {
        if (now() >= nextVote) {
          member.vote();
        }
        return;
      }
      nextVote = Math.min(end, (member.votesPassed() + 1) * stepNanos);
      member.beginStep();
      for (int i = 0; i < 25; i++) {
        member.submit(
            new Transfer()
                .claim(Lane.ofTeam(Team.WHOLE_GROUP), CALL)
                .add(new Operation.Copy(0, 0, 0)));
        member.advance(0);
      }
    }
  }

  /** Ends each transfer at once. */
  private static final class Idle implements Transport {
    private long started;

    @Override
    public byte[] card() {
      return new byte[0];
    }

    @Override
    public void start(List<Operation> transfer) {
      started++;
    }

    @Override
    public Progress poll(long maxWaitNanos) {
      return new Progress(started, true, 0);
    }

    @Override
    public void abort() {}
  }
}
