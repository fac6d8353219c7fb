package io.sparkcollectives.internal.session;

import io.sparkcollectives.api.PeerFailedException;
import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.internal.common.Formatting;
import io.sparkcollectives.internal.common.PauseAwareClock;
import io.sparkcollectives.internal.common.RankGroup;
import io.sparkcollectives.internal.protocol.CallRecord;
import io.sparkcollectives.internal.protocol.CallSignature;
import io.sparkcollectives.internal.protocol.CallSite;
import io.sparkcollectives.internal.protocol.CallStats;
import io.sparkcollectives.internal.protocol.FailureCause;
import io.sparkcollectives.internal.protocol.FlightRecorder;
import io.sparkcollectives.internal.protocol.GroupSpec;
import io.sparkcollectives.internal.protocol.Heartbeat;
import io.sparkcollectives.internal.protocol.HeartbeatResponse;
import io.sparkcollectives.internal.protocol.LinkProbeRequest;
import io.sparkcollectives.internal.protocol.PendingCall;
import io.sparkcollectives.internal.protocol.RankActivity;
import io.sparkcollectives.internal.protocol.RankFault;
import io.sparkcollectives.internal.protocol.RankLocation;
import io.sparkcollectives.internal.protocol.SequenceId;
import io.sparkcollectives.internal.protocol.SequencedCall;
import io.sparkcollectives.internal.protocol.StepVote;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One rank's side of the protocol: join, record a call, report progress, vote, halt. No method
 * waits for another rank.
 *
 * <p>A rank that meets an error only reports it. It aborts when the coordinator has decided,
 * because an aborted NCCL kernel sends garbage to its peers, who must have halted by then.
 */
public final class RankStateMachine {
  /** How long past the halt's deadline a failed rank delays its abort, to be heard first. */
  private static final long REPORT_GRACE_NANOS = TimeUnit.SECONDS.toNanos(2);

  private final GroupSpec spec;
  private final int rank;
  private final RankLocation location;
  private final PauseAwareClock clock;
  private final Runnable onChange;
  private final FlightRecorder recorder;
  private final DataPlaneHolder plane;
  private final DataPlaneHolder observed;
  private final InputProgress input = new InputProgress();
  private final RankReports reports;
  private final RankOutput output;
  private final AtomicLong endedCalls = new AtomicLong();
  private final AtomicLong movedBytes = new AtomicLong();
  private final AtomicLong waitNanos = new AtomicLong();

  private HeartbeatResponse response = HeartbeatResponse.initial();
  private long lastResponseAt;
  private long serial;
  private long answeredSerial;
  private String gpu = "";
  private RankActivity activity = RankActivity.JOINING;
  private long votesPassed;
  private volatile boolean inStep;
  private boolean unrecoverable;
  private boolean committed;
  private boolean errorThrown;

  /** The epoch in which the data plane was opened. Once that has passed, it needs rebuilding. */
  private int planeEpoch;

  private @Nullable CallRecord rendezvous;
  private @Nullable CallSite callSite;
  private byte @Nullable [] bootstrapInfo;
  private List<byte[]> allBootstrapInfos = List.of();
  private @Nullable RankFault fault;
  private @Nullable Throwable ownError;
  private long failedAt;
  private @Nullable FailureCause failure;
  private Supplier<@Nullable LinkProber> probers = () -> null;
  private @Nullable LinkProber prober;

  private volatile boolean awaited;
  private volatile BooleanSupplier polledCallHasEnded = () -> true;

  /** A copy of {@link #isBroken} that is read without the lock. */
  private volatile boolean broken;

  /** {@code onChange} is called when a waiting thread or the coordinator should look again. */
  public RankStateMachine(
      GroupSpec spec,
      int rank,
      RankLocation location,
      PauseAwareClock clock,
      Executor disposableThreads,
      Runnable onChange) {
    this.spec = spec;
    this.rank = rank;
    this.reports = new RankReports(rank, spec.size());
    this.output = new RankOutput(spec.size(), clock::now);
    this.location = location;
    this.clock = clock;
    this.onChange = onChange;
    this.recorder = new FlightRecorder(RankGroup.wholeGroup(rank, spec.size()), spec.history());
    this.plane = new DataPlaneHolder(disposableThreads);
    this.observed = new DataPlaneHolder(disposableThreads);
    this.lastResponseAt = clock.now();
  }

  public GroupSpec spec() {
    return spec;
  }

  public int rank() {
    return rank;
  }

  // Joining, at first and after each recovery.

  /**
   * Takes a data plane that was opened in {@code epoch}, and enters the rendezvous.
   *
   * @param toRelay for the coordinator to give to all ranks, unless they meet by other means
   */
  public synchronized void attach(DataPlane opened, int epoch, byte @Nullable [] toRelay) {
    plane.set(opened);
    planeEpoch = epoch;
    if (failure != null || epoch != epoch()) {
      abort();
    } else {
      recorder.restartSetup();
      rendezvous = recorder.record(SequenceId.SETUP, CallSignature.RENDEZVOUS);
      bootstrapInfo = toRelay;
    }
    refresh();
  }

  /** Returns what the coordinator has relayed, in rank order: all ranks' or none. */
  public synchronized List<byte[]> relayedBootstrapInfos() {
    return allBootstrapInfos;
  }

  /** Records the call that connects the data plane, as {@link #record} does, if that is due. */
  public synchronized void endRendezvous(
      SequencedCall connect, Consumer<List<CallRecord>> enqueue) {
    if (rendezvous != null && !isHalted()) {
      leaveRendezvous();
      record(List.of(connect), enqueue);
    }
  }

  private void leaveRendezvous() {
    rendezvous = null;
    bootstrapInfo = null;
    allBootstrapInfos = List.of();
  }

  /** Returns whether calls can be made, given whether the latest data plane has connected. */
  public synchronized boolean tryJoin(boolean connected) {
    if (activity == RankActivity.JOINING || planeEpoch != epoch()) {
      activity = connected && !isBroken() ? RankActivity.RUNNING : RankActivity.JOINING;
    }
    return activity != RankActivity.JOINING && !isHalted();
  }

  /** Returns whether a new epoch has begun, and the last one's data plane has been aborted. */
  public synchronized boolean needsDataPlane() {
    return planeEpoch != epoch() && plane.isEmpty() && !isHalted();
  }

  // Calls.

  /**
   * Records calls that run together, and has them enqueued before any heartbeat can tell of them.
   *
   * @return false if the group is halted, in which case the calls must be dropped
   */
  public synchronized boolean record(
      List<SequencedCall> calls, Consumer<List<CallRecord>> enqueue) {
    if (isBroken()) {
      giveUpUnlessInStep();
      return false;
    }
    List<CallRecord> records = new ArrayList<>(calls.size());
    for (SequencedCall next : calls) {
      // A call that one rank would repeat and another would not is a mismatch.
      boolean isUsers = !next.sequence().equals(SequenceId.SETUP);
      CallSignature call = inStep && isUsers ? next.call().with("in withRecovery") : next.call();
      records.add(recorder.record(next.sequence(), isUsers ? call.at(callSite) : call));
    }
    enqueue.accept(records);
    return true;
  }

  /**
   * Takes a second data plane, whose calls another library makes. From now on a fault ends the
   * attempt.
   */
  public synchronized void observe(DataPlane other) {
    observed.set(other);
    refresh();
  }

  /**
   * Records observed calls, and has the data plane take note before any heartbeat can tell of them.
   * They have been made already, so a halt does not refuse them.
   */
  public synchronized void recordObserved(Consumer<FlightRecorder> record) {
    record.accept(recorder);
    if (isHalted()) {
      onChange.run();
    }
  }

  /** Returns a check of whether the coordinator has seen all calls that are observed by now. */
  synchronized BooleanSupplier sendObservedCalls() {
    long needed = observed.get().isPresent() ? serial + 1 : 0;
    if (needed > 0) {
      onChange.run();
    }
    return () -> isAnswered(needed);
  }

  private synchronized boolean isAnswered(long heartbeat) {
    return answeredSerial >= heartbeat;
  }

  /** Says where the calls from now on are made. */
  public synchronized void setCallSite(CallSite site) {
    callSite = site;
  }

  /** Notes a split of which this rank is a member, unless the group is halted. */
  public synchronized void addSplit(RankGroup split) {
    if (!isBroken()) {
      recorder.join(split);
    }
  }

  public synchronized boolean belongsTo(RankGroup split) {
    return recorder.has(SequenceId.ofCollectives(split.id()));
  }

  Optional<DataPlane> dataPlane() {
    return plane.get();
  }

  boolean isIdle() {
    return plane.get().map(DataPlane::isIdle).orElse(true);
  }

  void setAwaited(boolean value) {
    awaited = value;
  }

  /** Counts as waiting for a call, until that has ended. */
  public void setPolled(BooleanSupplier hasEnded) {
    polledCallHasEnded = hasEnded;
  }

  /** Another thread than the rank's may load, and must not undo a vote or a rebuilding. */
  synchronized void setLoading(boolean loading) {
    if (activity == RankActivity.RUNNING || activity == RankActivity.LOADING) {
      activity = loading ? RankActivity.LOADING : RankActivity.RUNNING;
    }
  }

  public RankReports reports() {
    return reports;
  }

  public RankOutput output() {
    return output;
  }

  public InputProgress input() {
    return input;
  }

  public synchronized void setGpu(String name) {
    gpu = name;
  }

  public void countCalls(int ended, long bytes) {
    endedCalls.addAndGet(ended);
    movedBytes.addAndGet(bytes);
  }

  public void countWait(long nanos) {
    waitNanos.addAndGet(nanos);
  }

  public CallStats stats() {
    return new CallStats(endedCalls.get(), movedBytes.get(), waitNanos.get(), epoch());
  }

  // Steps and votes.

  /** Marks the point to which a recovery returns. No call may be unfinished. */
  public synchronized void beginStep() {
    inStep = true;
    recorder.save();
  }

  public boolean isInStep() {
    return inStep;
  }

  /**
   * Has this rank's vote for the step sent through the data plane, unless the group is halted. No
   * call may be unfinished.
   */
  public synchronized Optional<StepVote> beginVote(long nonce, Consumer<StepVote> send) {
    if (isBroken()) {
      return Optional.empty();
    }
    StepVote vote = new StepVote(nonce, epoch(), votesPassed, rank, recorder.balance());
    activity = RankActivity.ENDING_STEP;
    send.accept(vote);
    return Optional.of(vote);
  }

  /**
   * Takes the outcome of the vote. Short of a yes, or once halted, the rank is in doubt: another
   * may have seen a yes, and only the coordinator can tell whether the step must run again.
   */
  public synchronized void endVote(DataPlane source, boolean passed) {
    if (activity != RankActivity.ENDING_STEP || isBroken()) {
      return;
    }
    if (passed) {
      passVote();
    } else {
      onTransportError(
          source,
          new TransportException(
              "the votes that arrived at the end of a withRecovery step are not valid"));
    }
  }

  private void passVote() {
    votesPassed++;
    activity = RankActivity.RUNNING;
    inStep = false;
  }

  /** Asks the coordinator to commit, which needs no data plane. No call may be unfinished. */
  public synchronized void voteToCommit() {
    if (!hasFailed()) {
      activity = RankActivity.COMMITTING;
      onChange.run();
    }
  }

  public synchronized boolean hasCommitted() {
    return committed;
  }

  public synchronized int epoch() {
    return response.epoch();
  }

  // Failure.

  /** Returns whether a call made now would be dropped. */
  public boolean isBroken() {
    return broken;
  }

  /** Returns whether the group has halted, and the coordinator has yet to say why. */
  synchronized boolean isAwaitingVerdict() {
    return isHalted() && !isDecided();
  }

  private boolean isHalted() {
    return response.halted() || fault != null || failure != null;
  }

  private void giveUpUnlessInStep() {
    if (!inStep && !unrecoverable) {
      unrecoverable = true;
      onChange.run();
    }
  }

  /** Reports an error after which the group may be rebuilt, unless its source is already gone. */
  public synchronized void onTransportError(DataPlane source, TransportException error) {
    if (fault == null && planes().anyMatch(source::equals)) {
      fault = RankFault.of(rank, RankFault.Recoverability.TRANSPORT, error);
      refresh();
    }
  }

  /** Reports that this rank cannot go on. Only the first cause counts. */
  public void fail(RankFault.Recoverability kind, Throwable error) {
    if (hasOutcome()) {
      return;
    }
    // Not under the lock, as it runs the exception's own code.
    RankFault own = RankFault.of(rank, kind, error);
    synchronized (this) {
      if (!hasOutcome()) {
        ownError = error;
        fault = own;
        failedAt = clock.now();
        refresh();
      }
    }
  }

  void failAsLost(Throwable error) {
    fail(RankFault.Recoverability.LOST, error);
  }

  private synchronized boolean hasOutcome() {
    return ownError != null || isDecided();
  }

  /** Fails without telling the coordinator, which will learn of it from Spark. */
  synchronized void failUnreported(Throwable error) {
    if (!isDecided()) {
      ownError = error;
      failure = FailureCause.lost(error.toString());
      refresh();
    }
  }

  public synchronized boolean hasFailed() {
    return ownError != null || failure != null;
  }

  /** Returns what ended this rank, if anything has. */
  public synchronized @Nullable Throwable error() {
    if (failure != null && (ownError == null || failure.kind() == FailureCause.Category.MISMATCH)) {
      return failure.toException();
    }
    return ownError;
  }

  /**
   * Returns {@link #error} for the rank's thread to throw. From then on the abort waits for no
   * further call, since the cleanup that follows may wait for a stuck kernel.
   */
  synchronized @Nullable Throwable takeError() {
    if (hasFailed() && !errorThrown) {
      errorThrown = true;
      refresh();
    }
    return error();
  }

  /** Returns why the current step must run again, if it must. */
  public synchronized @Nullable FailureCause recoveryCause() {
    return inStep && planeEpoch != epoch() ? response.recovery() : null;
  }

  /** Returns whether the coordinator has nothing more to say. */
  public synchronized boolean isDecided() {
    return committed || failure != null;
  }

  /** Starts to abort the data plane, if there is one. */
  public synchronized void abort() {
    plane.abort(clock.now(), committed, onChange);
    observed.abort(clock.now(), committed, onChange);
  }

  private Stream<DataPlane> planes() {
    return Stream.concat(plane.get().stream(), observed.get().stream());
  }

  public synchronized boolean isDataPlaneGone() {
    return plane.isEmpty() && observed.isEmpty();
  }

  public synchronized boolean isAbortOverdue() {
    long now = clock.now();
    return Math.max(plane.nanosAborting(now), observed.nanosAborting(now))
        > spec.failureConfig().abortNanos();
  }

  /** Enforces the deadlines that do not depend on the coordinator. */
  public synchronized void tick() {
    long now = clock.now();
    if (isDecided()) {
      return;
    }
    if (isAbortOverdue()) {
      failAsLost(new TransportException("Aborting the communicator did not return."));
    } else if (now - lastResponseAt > spec.failureConfig().driverSilenceNanos()) {
      String silence = Formatting.duration(now - lastResponseAt);
      failAsLost(new PeerFailedException("The driver has been silent for " + silence));
    }
    if (ownError != null && now - failedAt > spec.haltDeadlineNanos() + REPORT_GRACE_NANOS) {
      failure = FailureCause.lost(location.describe(rank) + " failed: " + ownError);
      refresh();
    }
  }

  private boolean isWatched() {
    return awaited
        || errorThrown
        || observed.get().isPresent()
        || spec.failureConfig().asyncErrorHandling()
        || !polledCallHasEnded.getAsBoolean();
  }

  /** Acts on a change of state. */
  private void refresh() {
    broken = isHalted() || planeEpoch != epoch();
    if (isHalted()) {
      planes().forEach(DataPlane::halt);
      if (activity == RankActivity.JOINING || !isIdle()) {
        giveUpUnlessInStep();
      }
    }
    if (failure != null) {
      stopProbing();
    }
    if (failure != null && isWatched()) {
      abort();
    }
    onChange.run();
  }

  // The probe of the links.

  /** Lets the rank take part in probes. Nothing is opened until the coordinator asks for one. */
  public synchronized void probeLinksWith(Supplier<@Nullable LinkProber> starter) {
    probers = starter;
  }

  private void probeLinks(LinkProbeRequest request) {
    if (prober == null) {
      prober = probers.get();
    }
    if (prober != null) {
      prober.onRequest(request);
    }
  }

  private void stopProbing() {
    if (prober != null) {
      prober.stop();
      prober = null;
    }
  }

  // The coordinator.

  /** Returns whether this rank waits for the coordinator's decision, and should ask often. */
  public synchronized boolean isAwaitingCoordinator() {
    return !isDecided()
        && (activity == RankActivity.COMMITTING
            || bootstrapInfo != null
            || unrecoverable
            || isHalted());
  }

  public synchronized Heartbeat heartbeat() {
    DataPlane.CallProgress own =
        rendezvous != null
            ? new DataPlane.CallProgress(List.of(List.of(rendezvous)), true, false, 0, 0)
            : plane.get().map(DataPlane::progress).orElse(DataPlane.CallProgress.NONE);
    DataPlane.CallProgress other =
        observed.get().map(DataPlane::progress).orElse(DataPlane.CallProgress.NONE);
    DataPlane.CallProgress progress = own.unfinished().isEmpty() ? other : own;
    List<CallRecord> unfinished =
        Stream.concat(own.unfinished().stream(), other.unfinished().stream())
            .flatMap(List::stream)
            .toList();
    PendingCall pending =
        progress.unfinished().isEmpty()
            ? null
            : new PendingCall(
                progress.unfinished().get(0),
                progress.arrived(),
                rendezvous != null || isWatched(),
                progress.bytes(),
                progress.bytesMoved());
    // Without asyncErrorHandling, a transport's error stays here until somebody waits.
    boolean halted = response.halted() || ownError != null || (fault != null && isWatched());
    boolean ending = halted || activity == RankActivity.COMMITTING;
    return new Heartbeat(
        spec,
        rank,
        location,
        gpu,
        stats(),
        ++serial,
        epoch(),
        votesPassed,
        activity,
        input.get(),
        input.size(),
        pending,
        // A step's vote may connect, and is no unfinished call.
        own.connecting() || progress.connecting(),
        recorder.digests(unfinished, halted),
        recorder.recent(),
        halted && planes().allMatch(DataPlane::hasHalted),
        unrecoverable && (halted || fault == null),
        halted ? fault : null,
        bootstrapInfo,
        prober == null ? null : prober.report(),
        reports.toSend(clock.now(), ending),
        output.toSend(ending),
        observed.get().map(DataPlane::stack).orElse(""));
  }

  public synchronized void apply(HeartbeatResponse next) {
    lastResponseAt = clock.now();
    reports.delivered(lastResponseAt);
    output.delivered();
    answeredSerial = serial;
    if (next.revision() < response.revision() || isDecided()) {
      return;
    }
    HeartbeatResponse previous = response;
    response = next;
    committed = next.committed();
    if (next.epoch() > previous.epoch()) {
      // A yes on any rank proves that all had ended the step.
      if (next.votesPassed() > votesPassed) {
        passVote();
      }
      enterEpoch();
    }
    failure = next.failure();
    if (next.linkProbe() != null) {
      probeLinks(next.linkProbe());
    }
    if (bootstrapInfo != null && !next.bootstrapInfos().isEmpty()) {
      bootstrapInfo = null;
      allBootstrapInfos = next.bootstrapInfos();
      refresh();
    } else if (next.revision() > previous.revision()) {
      refresh();
    }
  }

  private void enterEpoch() {
    abort();
    stopProbing();
    leaveRendezvous();
    polledCallHasEnded = () -> true;
    fault = ownError == null ? null : fault;
    if (inStep) {
      recorder.restore();
      activity = activity.isVote() ? RankActivity.RUNNING : activity;
    }
    recorder.restartSetup();
  }
}
