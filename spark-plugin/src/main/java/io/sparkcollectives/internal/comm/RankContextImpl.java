package io.sparkcollectives.internal.comm;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.internal.common.RankGroup;
import io.sparkcollectives.internal.memory.Arena;
import io.sparkcollectives.internal.memory.Device;
import io.sparkcollectives.internal.memory.NativeBuffer;
import io.sparkcollectives.internal.memory.Synchronizer;
import io.sparkcollectives.internal.protocol.CallSignature;
import io.sparkcollectives.internal.protocol.CallSite;
import io.sparkcollectives.internal.protocol.CallStats;
import io.sparkcollectives.internal.protocol.SequenceId;
import io.sparkcollectives.internal.protocol.StepVote;
import io.sparkcollectives.internal.session.RankSession;
import io.sparkcollectives.internal.session.RankStateMachine;
import io.sparkcollectives.internal.transport.Operation;
import io.sparkcollectives.internal.transport.Span;
import io.sparkcollectives.internal.transport.Transport;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** One rank of a group that has formed: what its communicators share. */
public final class RankContextImpl implements RankContext {
  private final TransferRunner runner;
  private final RankSession session;
  private final List<String> hosts;
  private final ObjectCodec codec;
  private final Arena arena;
  private final RankGroup everyone;
  private final Communicator communicator;
  private final SingleThreadGuard guard = new SingleThreadGuard();
  private final Checkpointer checkpointer = new Checkpointer(this);
  private volatile CallHistory history = new CallHistory();
  private @Nullable TransferBuilder openGroup;
  private @Nullable Span voteSlots;

  /** Takes each rank's host, in rank order. The device stays the caller's to close. */
  public RankContextImpl(
      TransferRunner runner, Device device, List<String> hosts, ObjectCodec codec) {
    this.runner = runner;
    this.session = runner.session();
    this.hosts = hosts;
    this.codec = codec;
    this.arena = new Arena(device, new RankSynchronizer(device));
    this.everyone = RankGroup.wholeGroup(session.state().rank(), hosts.size());
    this.communicator = new RankCommunicator(this, everyone, 1);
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
    return session.load(loader);
  }

  @Override
  public long[] agreeOnMax(long[] values) {
    long[] greatest = values.clone();
    TransferBuilder builder = new TransferBuilder(this, everyone, 1);
    Span data = builder.update(Buffer.wrap(greatest));
    builder.addCollective(
        new CallSignature(
            "agree", data.type(), data.count(), null, CallSignature.ANY, "on the input"),
        new Operation.AllReduce(everyone, data, ReduceOp.MAX));
    runner.run(builder.build(SequenceId.SETUP));
    return greatest;
  }

  @Override
  public void checkAlive() {
    session.checkAlive();
  }

  @Override
  public void checkAliveIfWatched() {
    session.checkAliveIfWatched();
  }

  @Override
  public void fail(Throwable error) {
    session.fail(error);
  }

  @Override
  public boolean offerOutput(String line) {
    return state().output().offer(line);
  }

  @Override
  public void setCallSite(CallSite site) {
    state().setCallSite(site);
  }

  @Override
  public Checkpointer checkpointer() {
    return checkpointer;
  }

  @Override
  public Transport transport() {
    return runner.connection().transport();
  }

  @Override
  public CallStats stats() {
    return state().stats();
  }

  @Override
  public RankSession session() {
    return session;
  }

  @Override
  public void commit() {
    guard.run(
        () -> {
          awaitAllWork();
          session.commit();
        });
  }

  /** A fault in the user's last kernel shows only now, and a vote must not queue behind one. */
  void awaitAllWork() {
    runner.awaitAll();
    session.awaitStream(arena.device()::isIdle);
  }

  /**
   * Leaves the group and frees all memory.
   *
   * @return false if the transport could not be stopped, so that nothing may be freed
   */
  public boolean end() {
    guard.end();
    boolean stopped = runner.leave(arena.device()::hasStopped);
    if (stopped) {
      arena.close();
    }
    return stopped;
  }

  <T> T withRecovery(Callable<T> step) {
    // The guard is not held during the step, which may hand the communicator to another thread.
    guard.run(() -> checkNoGroup("withRecovery"));
    CallHistory before = history.copy();
    return runner.withRecovery(
        () -> {
          arena.beginGeneration();
          T result = step.call();
          awaitAllWork();
          return result;
        },
        voteSlots(),
        () -> {
          arena.closeGeneration();
          history = before.copy();
        });
  }

  private Span voteSlots() {
    if (voteSlots == null) {
      NativeBuffer slots =
          arena.allocateStaging(ElementType.INT64, (long) everyone.size() * StepVote.SLOT_WORDS);
      arena.keep(slots);
      voteSlots = Span.of(slots);
    }
    return voteSlots;
  }

  void inGroup(TransferBuilder group, Runnable calls) {
    TransferBuilder outer = openGroup;
    openGroup = group;
    try {
      calls.run();
    } finally {
      openGroup = outer;
    }
  }

  @Nullable TransferBuilder openGroup() {
    return openGroup;
  }

  void checkNoGroup(String call) {
    if (openGroup != null) {
      throw new IllegalStateException(
          call + " cannot be called inside group, where nothing runs until the end. Move it out.");
    }
  }

  TransferRunner runner() {
    return runner;
  }

  RankStateMachine state() {
    return session.state();
  }

  SingleThreadGuard guard() {
    return guard;
  }

  CallHistory history() {
    return history;
  }

  ObjectCodec codec() {
    return codec;
  }

  int ranksSharingDevice() {
    return arena.device().isHost() ? Collections.frequency(hosts, hostOf(everyone.rank())) : 1;
  }

  @Override
  public String hostOf(int rank) {
    return hosts.get(rank);
  }

  private final class RankSynchronizer implements Synchronizer {
    private final Device device;

    RankSynchronizer(Device device) {
      this.device = device;
    }

    @Override
    public boolean hasPendingCalls() {
      return runner.connection().unfinished() > 0;
    }

    @Override
    public void awaitCalls() {
      guard.run(runner::awaitAll);
    }

    @Override
    public void awaitStream() {
      session.awaitStream(device::isIdle);
    }
  }
}
