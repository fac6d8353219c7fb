package io.sparkcollectives.rank;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.group.Call;
import io.sparkcollectives.group.Lane;
import io.sparkcollectives.group.Participant;
import io.sparkcollectives.group.Transfer;
import io.sparkcollectives.group.Usage;
import io.sparkcollectives.memory.Arena;
import io.sparkcollectives.memory.Device;
import io.sparkcollectives.memory.Ordering;
import io.sparkcollectives.transport.Operation;
import io.sparkcollectives.transport.Span;
import io.sparkcollectives.transport.Team;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** One rank of a group that has formed: what its communicators share. */
public final class Rank implements RankContext {
  private final Participant participant;
  private final List<String> hosts;
  private final ObjectCodec codec;
  private final Arena arena;
  private final Team everyone;
  private final Communicator communicator;
  private final CallGuard guard = new CallGuard();
  private volatile Ledger ledger = new Ledger();
  private @Nullable Draft openGroup;

  /** Takes each rank's host, in rank order. The device stays the caller's to close. */
  public Rank(Participant participant, Device device, List<String> hosts, ObjectCodec codec) {
    this.participant = participant;
    this.hosts = hosts;
    this.codec = codec;
    this.arena = new Arena(device, new Waits(device));
    this.everyone = Team.wholeGroup(participant.rank(), hosts.size());
    this.communicator = new TeamCommunicator(this, everyone, 1);
  }

  @Override
  public Communicator communicator() {
    return communicator;
  }

  @Override
  public Arena arena() {
    return arena;
  }

  @Override
  public <T> T load(Supplier<T> loader) {
    return participant.load(loader);
  }

  @Override
  public long[] agreeOnMax(long[] values) {
    long[] greatest = values.clone();
    Transfer transfer = new Transfer();
    Loans loans = new Loans(this, transfer);
    Span data = loans.update(Buffer.wrap(greatest));
    loans.surround(List.of(new Operation.AllReduce(everyone, data, ReduceOp.MAX)));
    Call call = new Call("agree", data.type(), data.count(), null, Call.ANY, "on the input");
    participant.run(transfer.claim(Lane.SETUP, call));
    return greatest;
  }

  @Override
  public void checkAlive() {
    participant.checkAlive();
  }

  @Override
  public Usage usage() {
    return participant.usage();
  }

  /** Finishes all work, and returns once every rank has done so without error. */
  public void commit() {
    guard.run(
        () -> {
          participant.awaitCalls();
          // A fault in the user's last kernel shows only now.
          participant.awaitStream(arena.device()::isIdle);
          participant.commit();
        });
  }

  /**
   * Leaves the group and frees all memory.
   *
   * @return false if the transport could not be stopped, so that nothing may be freed
   */
  public boolean end() {
    guard.end();
    boolean stopped = participant.leave(arena.device()::hasStopped);
    if (stopped) {
      arena.close();
    }
    return stopped;
  }

  <T> T withRecovery(Callable<T> step) {
    // The guard is not held during the step, which may hand the communicator to another thread.
    guard.run(() -> checkNoGroup("withRecovery"));
    Ledger before = ledger.copy();
    return participant.withRecovery(
        () -> {
          arena.beginGeneration();
          return step.call();
        },
        () -> {
          arena.closeGeneration();
          ledger = before.copy();
        });
  }

  void inGroup(Draft group, Runnable calls) {
    Draft outer = openGroup;
    openGroup = group;
    try {
      calls.run();
    } finally {
      openGroup = outer;
    }
  }

  @Nullable Draft openGroup() {
    return openGroup;
  }

  void checkNoGroup(String call) {
    if (openGroup != null) {
      throw new IllegalStateException(
          call + " cannot be called inside group, where nothing runs until the end. Move it out.");
    }
  }

  Participant participant() {
    return participant;
  }

  CallGuard guard() {
    return guard;
  }

  Ledger ledger() {
    return ledger;
  }

  ObjectCodec codec() {
    return codec;
  }

  int ranksSharingDevice() {
    return arena.device().isHost() ? Collections.frequency(hosts, hostOf(everyone.rank())) : 1;
  }

  String hostOf(int rank) {
    return hosts.get(rank);
  }

  private final class Waits implements Ordering {
    private final Device device;

    Waits(Device device) {
      this.device = device;
    }

    @Override
    public boolean hasPendingCalls() {
      return participant.hasPendingCalls();
    }

    @Override
    public void awaitCalls() {
      guard.run(participant::awaitCalls);
    }

    @Override
    public void awaitStream() {
      participant.awaitStream(device::isIdle);
    }
  }
}
