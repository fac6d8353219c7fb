package io.sparkcollectives.internal.coordinator;

import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.internal.common.RankGroup;
import io.sparkcollectives.internal.protocol.CallRecord;
import io.sparkcollectives.internal.protocol.CallSignature;
import io.sparkcollectives.internal.protocol.CallStats;
import io.sparkcollectives.internal.protocol.FailureConfig;
import io.sparkcollectives.internal.protocol.GroupId;
import io.sparkcollectives.internal.protocol.GroupSpec;
import io.sparkcollectives.internal.protocol.Heartbeat;
import io.sparkcollectives.internal.protocol.HeartbeatCodec;
import io.sparkcollectives.internal.protocol.HeartbeatResponse;
import io.sparkcollectives.internal.protocol.InputSize;
import io.sparkcollectives.internal.protocol.LinkProbeReport;
import io.sparkcollectives.internal.protocol.OutputLines;
import io.sparkcollectives.internal.protocol.PendingCall;
import io.sparkcollectives.internal.protocol.RankActivity;
import io.sparkcollectives.internal.protocol.RankFault;
import io.sparkcollectives.internal.protocol.RankLocation;
import io.sparkcollectives.internal.protocol.SequenceId;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.IntConsumer;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;

/** Tells a real coordinator, over the wire, what a test wants the ranks of a group to be doing. */
public final class ScriptedGroup {
  private static final FailureConfig PATIENT =
      new FailureConfig(Duration.ofDays(1), Duration.ofDays(1), 1000, true, false);
  private static final SequenceId EVERYONE = SequenceId.ofCollectives(RankGroup.WHOLE_GROUP);

  private final Coordinator coordinator;
  private final GroupSpec spec;
  private final long[] waitNanos;
  private String name = "node";
  private long serial;
  private int epoch;

  public ScriptedGroup(Coordinator coordinator, int stage, int size) {
    this(coordinator, stage, size, PATIENT);
  }

  ScriptedGroup(Coordinator coordinator, int stage, int size, FailureConfig config) {
    this.coordinator = coordinator;
    this.spec = new GroupSpec(new GroupId(stage, 0), size, config);
    this.waitNanos = new long[size];
  }

  /** Puts a text into the names of hosts, executors and GPUs, and into calls. */
  public ScriptedGroup named(String text) {
    name = text;
    return this;
  }

  /** Sets how long each rank has waited so far, for the reports to come. */
  public ScriptedGroup waitedMillis(IntToLongFunction ofRank) {
    Arrays.setAll(waitNanos, rank -> TimeUnit.MILLISECONDS.toNanos(ofRank.applyAsLong(rank)));
    return this;
  }

  public void compute(int rank) {
    heartbeat(rank, RankActivity.RUNNING, null, false, null);
  }

  public void report(int rank, RankActivity activity) {
    heartbeat(rank, activity, null, false, null);
  }

  public void computeAll() {
    forAll(this::compute);
  }

  /** Reports the rank in its first collective, which its own kernels may keep from beginning. */
  public void call(int rank, boolean arrived) {
    waitIn(rank, EVERYONE, arrived);
  }

  public void receive(int rank, int from) {
    waitIn(rank, new SequenceId(RankGroup.WHOLE_GROUP, from, rank), true);
  }

  /**
   * Reports the rank in its first messages, which run together. Each is a sender and a receiver.
   */
  void exchange(int rank, long bytesMoved, int[]... messages) {
    List<CallRecord> entries =
        Arrays.stream(messages)
            .map(ends -> new SequenceId(RankGroup.WHOLE_GROUP, ends[0], ends[1]))
            .map(
                pair ->
                    new CallRecord(
                        pair, 1, CallSignature.named(pair.from() == rank ? "send" : "recv")))
            .toList();
    heartbeat(
        rank,
        RankActivity.RUNNING,
        new PendingCall(entries, true, true, 0, bytesMoved),
        false,
        null);
  }

  private void waitIn(int rank, SequenceId sequence, boolean arrived) {
    CallRecord entry =
        new CallRecord(
            sequence, 1, CallSignature.named(sequence.isPair() ? "recv" : "barrier").with(name));
    heartbeat(
        rank,
        RankActivity.RUNNING,
        new PendingCall(List.of(entry), arrived, true, 0, 0),
        false,
        null);
  }

  public void commit() {
    forAll(rank -> heartbeat(rank, RankActivity.COMMITTING, null, false, null));
  }

  public void recover(String cause) {
    halt(RankFault.of(0, RankFault.Recoverability.TRANSPORT, new TransportException(cause)));
    epoch++;
  }

  public void fail(Throwable error) {
    halt(RankFault.of(0, RankFault.Recoverability.FATAL, error));
  }

  private void halt(RankFault fault) {
    forAll(rank -> heartbeat(rank, RankActivity.RUNNING, null, true, rank == 0 ? fault : null));
  }

  /** Confirms a halt, with what the rank's probe of the links has come to. */
  HeartbeatResponse confirmHalt(int rank, LinkProbeReport probe) {
    return heartbeat(rank, RankActivity.RUNNING, null, true, null, probe);
  }

  public void forAll(IntConsumer action) {
    IntStream.range(0, spec.size()).forEach(action);
  }

  private void heartbeat(
      int rank, RankActivity activity, PendingCall pending, boolean halted, RankFault fault) {
    heartbeat(rank, activity, pending, halted, fault, null);
  }

  private HeartbeatResponse heartbeat(
      int rank,
      RankActivity activity,
      PendingCall pending,
      boolean halted,
      RankFault fault,
      LinkProbeReport probe) {
    RankLocation location = new RankLocation(name + rank, name + rank / 8);
    CallStats stats = new CallStats(2, 1024, waitNanos[rank], epoch);
    Heartbeat heartbeat =
        new Heartbeat(
            spec,
            rank,
            location,
            "GPU-" + name + rank,
            stats,
            ++serial,
            epoch,
            0,
            activity,
            0,
            InputSize.NONE,
            pending,
            false,
            List.of(),
            List.of(),
            halted,
            false,
            fault,
            null,
            probe,
            List.of(),
            OutputLines.NONE,
            "");
    return coordinator.onHeartbeat(
        HeartbeatCodec.HEARTBEATS
            .decode(HeartbeatCodec.HEARTBEATS.encode(List.of(heartbeat)))
            .get(0));
  }
}
