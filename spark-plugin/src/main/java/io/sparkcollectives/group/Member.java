package io.sparkcollectives.group;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.api.PeerFailedException;
import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.transport.Operation;
import io.sparkcollectives.transport.Transport;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * One rank's side of the protocol. No method waits for another rank.
 *
 * <p>A rank that meets trouble only reports it. It aborts when the coordinator has decided, because
 * an aborted NCCL kernel sends garbage to its peers, who must have stopped believing it by then.
 */
final class Member {
  /** How long past the others' last words a failed rank holds back its abort, to be heard first. */
  private static final long HEARING_NANOS = TimeUnit.SECONDS.toNanos(2);

  private final Charter charter;
  private final int rank;
  private final Identity identity;
  private final Transport.Factory transports;
  private final Ticks clock;
  private final Runnable onChange;
  private final FlightRecorder recorder;
  private final Connection connection;
  private final Meter meter = new Meter();

  private Directive directive = new Directive(0, 0, 0, false, null, null, List.of());
  private long heardAt;
  private long serial;
  private String gpu = "";
  private Activity activity = Activity.JOINING;
  private boolean inStep;
  private boolean stranded;
  private boolean committed;
  private boolean surfaced;

  /** The epoch in which the transport was opened. Once that has passed, it needs rebuilding. */
  private int transportEpoch;

  private @Nullable Entry rendezvous;
  private byte @Nullable [] card;
  private @Nullable Transfer connecting;
  private @Nullable Fault fault;
  private @Nullable Throwable ownError;
  private long failedAt;
  private @Nullable Verdict failure;
  private volatile boolean awaited;
  private volatile @Nullable Transfer polled;

  /** False while nothing is wrong, which keeps the data path off the lock. */
  private volatile boolean troubled;

  /**
   * @param onChange called when a waiting thread or the coordinator should look again
   */
  Member(
      Charter charter,
      int rank,
      Identity identity,
      Transport.Factory transports,
      Ticks clock,
      Executor disposableThreads,
      Runnable onChange) {
    this.charter = charter;
    this.rank = rank;
    this.identity = identity;
    this.transports = transports;
    this.clock = clock;
    this.onChange = onChange;
    this.recorder = new FlightRecorder(charter.history());
    this.connection = new Connection(disposableThreads);
    this.heardAt = clock.now();
  }

  // Forming, at first and after each recovery.

  /** Opens a transport, and returns its card. With {@code relay}, the coordinator shares it. */
  byte[] open(boolean relay) {
    int epoch = epoch();
    Transport transport = transports.open(rank, charter.size());
    byte[] own = transport.card();
    synchronized (this) {
      connection.adopt(transport, meter);
      transportEpoch = epoch;
      if (failure != null || epoch != epoch()) {
        abort();
      } else {
        recorder.restartSetup();
        rendezvous = recorder.record(Lane.SETUP, Call.RENDEZVOUS);
        card = relay ? own : null;
      }
      refresh();
    }
    return own;
  }

  synchronized void connect(List<byte[]> cards) {
    if (rendezvous != null && !isHalted()) {
      rendezvous = null;
      card = null;
      connecting = connection.connecting(cards);
      enqueue(connecting);
    }
  }

  /** Takes the next step towards a connected transport, and returns whether there is one. */
  boolean tryForm() {
    synchronized (this) {
      if (activity != Activity.JOINING && transportEpoch == epoch()) {
        return !isHalted();
      }
      activity = Activity.JOINING;
      if (connecting != null && connecting.hasSucceeded() && !isHalted()) {
        connecting = null;
        activity = Activity.RUNNING;
        return true;
      }
      if (transportEpoch == epoch() || !connection.isGone() || isHalted()) {
        return false;
      }
    }
    try {
      open(true);
    } catch (TransportException e) {
      fail(Fault.Kind.LOST, e);
    }
    return false;
  }

  // Calls.

  /** Queues a transfer. If the group is halted it is dropped, and never succeeds. */
  synchronized void submit(Transfer transfer) {
    transfer.epoch = transportEpoch;
    if (isBroken()) {
      transfer.release();
      strandUnlessInStep();
    } else {
      enqueue(transfer);
    }
  }

  /** Returns whether a transfer was discarded, or given to a transport that has been replaced. */
  synchronized boolean isAbandoned(Transfer transfer) {
    return transfer.isDiscarded()
        || (!transfer.hasSucceeded() && transfer.epoch >= 0 && transfer.epoch != transportEpoch);
  }

  private void enqueue(Transfer transfer) {
    for (Transfer.Claim claim : transfer.claims) {
      // A call that one rank would repeat and another would not is a mismatch.
      boolean repeatable = inStep && !claim.lane().equals(Lane.SETUP);
      Call call = repeatable ? claim.call().with("in withRecovery") : claim.call();
      transfer.entries.add(recorder.record(claim.lane(), call));
    }
    requireNonNull(connection.pipeline()).add(transfer);
  }

  /** Drives the transport, and returns false at once if there is no work for this thread. */
  boolean advance(long maxWaitNanos) {
    Pipeline pipeline = connection.pipeline();
    try {
      return pipeline != null && pipeline.advance(maxWaitNanos);
    } catch (TransportException e) {
      suspect(requireNonNull(pipeline), e);
    } catch (RuntimeException | Error e) {
      fail(Fault.Kind.FATAL, e);
    }
    return true;
  }

  @SuppressWarnings("ReferenceEquality")
  private synchronized void suspect(Pipeline source, TransportException error) {
    if (source == connection.pipeline() && fault == null) {
      fault = Fault.of(rank, Fault.Kind.TRANSPORT, error);
      refresh();
    }
  }

  int unfinished() {
    Pipeline pipeline = connection.pipeline();
    return pipeline == null ? 0 : pipeline.length();
  }

  /** Notes a split that is being made, so that a rebuilding makes it again. */
  synchronized void remember(Operation.Split split) {
    if (!isBroken()) {
      connection.remember(split);
      if (split.child() != null) {
        recorder.join(Lane.ofTeam(split.child().id()));
      }
    }
  }

  synchronized boolean belongsTo(long team) {
    return recorder.has(Lane.ofTeam(team));
  }

  void setAwaited(boolean value) {
    awaited = value;
  }

  /** Counts as waiting for a transfer, until it has succeeded. */
  void setPolled(Transfer transfer) {
    polled = transfer;
  }

  /** Another thread than the rank's may load, and must not undo a vote or a rebuilding. */
  synchronized void setLoading(boolean loading) {
    if (activity == Activity.RUNNING || activity == Activity.LOADING) {
      activity = loading ? Activity.LOADING : Activity.RUNNING;
    }
  }

  // What is kept only to be shown.

  synchronized void setGpu(String name) {
    gpu = name;
  }

  /**
   * Counts time for which the rank's thread was blocked, unless its own kernels were the reason.
   */
  void countWait(long nanos) {
    Pipeline pipeline = connection.pipeline();
    if (pipeline == null || !pipeline.isBehindOwnStream()) {
      meter.countWait(nanos);
    }
  }

  Usage usage() {
    return meter.read(epoch());
  }

  // Steps and votes.

  /** Marks the point to which a recovery returns. No transfer may be unfinished. */
  synchronized void beginStep() {
    inStep = true;
    recorder.save();
    connection.save();
  }

  synchronized boolean isInStep() {
    return inStep;
  }

  /** Votes for the step, or outside one for the commit. No transfer may be unfinished. */
  synchronized void vote() {
    if (isBroken()) {
      strandUnlessInStep();
    } else {
      activity = inStep ? Activity.ENDING_STEP : Activity.COMMITTING;
      onChange.run();
    }
  }

  synchronized long votesPassed() {
    return directive.votesPassed();
  }

  synchronized int epoch() {
    return directive.epoch();
  }

  // Failure.

  /** Returns whether a call made now would be dropped. */
  synchronized boolean isBroken() {
    return isHalted() || transportEpoch != epoch();
  }

  boolean isTroubled() {
    return troubled;
  }

  private boolean isHalted() {
    return directive.halted() || fault != null || failure != null;
  }

  private void strandUnlessInStep() {
    if (!inStep && !stranded) {
      stranded = true;
      onChange.run();
    }
  }

  /** Reports that this rank cannot go on. Only the first cause counts. */
  void fail(Fault.Kind kind, Throwable error) {
    if (hasOutcome()) {
      return;
    }
    // Not under the lock, as it runs the exception's own code.
    Fault own = Fault.of(rank, kind, error);
    synchronized (this) {
      if (!hasOutcome()) {
        ownError = error;
        fault = own;
        failedAt = clock.now();
        refresh();
      }
    }
  }

  private synchronized boolean hasOutcome() {
    return ownError != null || isDecided();
  }

  /** Fails without a word to the coordinator, which will learn of it from Spark. */
  synchronized void withdraw(Throwable error) {
    if (!isDecided()) {
      ownError = error;
      failure = Verdict.lost(error.toString());
      refresh();
    }
  }

  synchronized boolean hasFailed() {
    return ownError != null || failure != null;
  }

  /** Returns what ended this rank, if anything has. */
  synchronized @Nullable Throwable error() {
    if (failure != null && (ownError == null || failure.kind() == Verdict.Kind.MISMATCH)) {
      return failure.toException();
    }
    return ownError;
  }

  /**
   * Returns {@link #error} for the rank's thread to throw. From then on the abort waits for no
   * further call, since the cleanup that follows may wait for a stuck kernel.
   */
  synchronized @Nullable Throwable surfaceError() {
    if (hasFailed() && !surfaced) {
      surfaced = true;
      refresh();
    }
    return error();
  }

  /** Returns why the current step must run again, if it must. */
  synchronized @Nullable Verdict setback() {
    return inStep && transportEpoch != epoch() ? directive.recovery() : null;
  }

  /** Returns whether the coordinator has nothing more to say. */
  synchronized boolean isDecided() {
    return committed || failure != null;
  }

  /** Starts to abort the transport, if there is one. */
  synchronized void abort() {
    connection.abort(clock.now(), committed, onChange);
  }

  synchronized boolean isTransportGone() {
    return connection.isGone();
  }

  synchronized boolean isAbortOverdue() {
    return connection.nanosAborting(clock.now()) > charter.limits().abortNanos();
  }

  /** Enforces the deadlines that do not depend on the coordinator. */
  synchronized void tick() {
    long now = clock.now();
    if (isDecided()) {
      return;
    }
    if (isAbortOverdue()) {
      fail(Fault.Kind.LOST, new TransportException("Aborting the communicator did not return."));
    } else if (now - heardAt > charter.limits().orphanNanos()) {
      String silence = Texts.duration(now - heardAt);
      fail(Fault.Kind.LOST, new PeerFailedException("The driver has been silent for " + silence));
    }
    if (ownError != null && now - failedAt > charter.lastWordsNanos() + HEARING_NANOS) {
      failure = Verdict.lost(identity.describe(rank) + " failed: " + ownError);
      refresh();
    }
  }

  private boolean isWatched() {
    Transfer asked = polled;
    return awaited
        || surfaced
        || charter.limits().asyncErrorHandling()
        || (asked != null && !asked.hasSucceeded());
  }

  /** Acts on a change of state. */
  private void refresh() {
    if (isHalted()) {
      connection.stop();
      if (activity == Activity.JOINING || activity.isVote() || unfinished() > 0) {
        strandUnlessInStep();
      }
    }
    if (failure != null && isWatched()) {
      abort();
    }
    troubled = isBroken();
    onChange.run();
  }

  // The coordinator.

  /** Returns whether this rank is waiting for the coordinator's word, and should ask often. */
  synchronized boolean isExpectant() {
    return !isDecided() && (activity.isVote() || card != null || stranded || isHalted());
  }

  synchronized Report report() {
    List<Entry> unfinished = new ArrayList<>();
    Pending pending = null;
    Pipeline pipeline = connection.pipeline();
    if (rendezvous != null) {
      unfinished.add(rendezvous);
      pending = new Pending(List.of(rendezvous), true, true, 0, 0);
    }
    for (Transfer transfer : connection.unfinished()) {
      unfinished.addAll(transfer.entries);
      if (pending == null && !transfer.entries.isEmpty()) {
        Transport.Progress progress = requireNonNull(pipeline).progress();
        pending =
            new Pending(
                List.copyOf(transfer.entries),
                progress.arrived(),
                isWatched(),
                transfer.bytes(),
                progress.bytesMoved());
      }
    }
    // Without asyncErrorHandling, a transport's error stays here until somebody waits.
    boolean halted = directive.halted() || ownError != null || (fault != null && isWatched());
    return new Report(
        charter,
        rank,
        identity,
        gpu,
        usage(),
        ++serial,
        epoch(),
        votesPassed(),
        activity,
        pending,
        recorder.trails(unfinished, halted),
        recorder.recent(),
        halted,
        stranded && (halted || fault == null),
        halted ? fault : null,
        card);
  }

  synchronized void obey(Directive next) {
    heardAt = clock.now();
    if (next.revision() < directive.revision() || isDecided()) {
      return;
    }
    Directive previous = directive;
    directive = next;
    // A vote that passed stands, even if the next step has failed on another rank since.
    if (next.votesPassed() > previous.votesPassed()) {
      committed = !inStep;
      inStep = false;
      activity = Activity.RUNNING;
    }
    if (next.epoch() > previous.epoch()) {
      enterEpoch();
    }
    failure = next.failure();
    if (card != null && !next.cards().isEmpty() && !isBroken()) {
      connect(next.cards());
      refresh();
    } else if (next.revision() > previous.revision()) {
      refresh();
    }
  }

  private void enterEpoch() {
    abort();
    rendezvous = null;
    card = null;
    connecting = null;
    polled = null;
    fault = ownError == null ? null : fault;
    if (inStep) {
      recorder.restore();
      connection.restore();
      activity = activity.isVote() ? Activity.RUNNING : activity;
    }
    recorder.restartSetup();
  }
}
