package io.sparkcollectives.group;

import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.transport.Team;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.IntConsumer;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;

/** Tells a real coordinator, over the wire, what a test wants the ranks of a group to be doing. */
public final class ScriptedGroup {
  private static final Limits PATIENT =
      new Limits(Duration.ofDays(1), Duration.ofDays(1), 1000, true, false);
  private static final Lane EVERYONE = Lane.ofTeam(Team.WHOLE_GROUP);

  private final Coordinator coordinator;
  private final Charter charter;
  private final long[] waitNanos;
  private String name = "node";
  private long serial;
  private int epoch;

  public ScriptedGroup(Coordinator coordinator, int stage, int size) {
    this.coordinator = coordinator;
    this.charter = new Charter(new GroupId(stage, 0), size, PATIENT);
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
    report(rank, Activity.RUNNING, null, false, null);
  }

  public void computeAll() {
    forAll(this::compute);
  }

  /** Reports the rank in its first collective, which its own kernels may keep from beginning. */
  public void call(int rank, boolean arrived) {
    waitIn(rank, EVERYONE, arrived);
  }

  public void receive(int rank, int from) {
    waitIn(rank, new Lane(Team.WHOLE_GROUP, from, rank), true);
  }

  private void waitIn(int rank, Lane lane, boolean arrived) {
    Entry entry = new Entry(lane, 1, Call.named(lane.isPair() ? "recv" : "barrier").with(name));
    report(rank, Activity.RUNNING, new Pending(List.of(entry), arrived, true, 0, 0), false, null);
  }

  public void commit() {
    forAll(rank -> report(rank, Activity.COMMITTING, null, false, null));
  }

  public void recover(String cause) {
    halt(Fault.of(0, Fault.Kind.TRANSPORT, new TransportException(cause)));
    epoch++;
  }

  public void fail(Throwable error) {
    halt(Fault.of(0, Fault.Kind.FATAL, error));
  }

  private void halt(Fault fault) {
    forAll(rank -> report(rank, Activity.RUNNING, null, true, rank == 0 ? fault : null));
  }

  public void forAll(IntConsumer action) {
    IntStream.range(0, charter.size()).forEach(action);
  }

  private void report(int rank, Activity activity, Pending pending, boolean halted, Fault fault) {
    Identity identity = new Identity(name + rank, name + rank / 8);
    Usage usage = new Usage(2, 1024, waitNanos[rank], epoch);
    Report report =
        new Report(
            charter,
            rank,
            identity,
            "GPU-" + name + rank,
            usage,
            ++serial,
            epoch,
            0,
            activity,
            pending,
            List.of(),
            List.of(),
            halted,
            false,
            fault,
            null);
    coordinator.hear(Wire.decodeReports(Wire.encodeReports(List.of(report))).get(0));
  }
}
