package io.sparkcollectives.internal.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.internal.common.Hashing;
import io.sparkcollectives.internal.common.PauseAwareClock;
import io.sparkcollectives.internal.coordinator.Coordinator;
import io.sparkcollectives.internal.coordinator.CoordinatorListener;
import io.sparkcollectives.internal.coordinator.LinkProbeResult;
import io.sparkcollectives.internal.protocol.FailureCause;
import io.sparkcollectives.internal.protocol.FailureConfig;
import io.sparkcollectives.internal.protocol.GroupId;
import io.sparkcollectives.internal.protocol.GroupSpec;
import io.sparkcollectives.internal.protocol.Heartbeat;
import io.sparkcollectives.internal.protocol.HeartbeatCodec;
import io.sparkcollectives.internal.protocol.HeartbeatResponse;
import io.sparkcollectives.internal.protocol.RankActivity;
import io.sparkcollectives.internal.protocol.RankFault;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;

/**
 * One seeded schedule of faults, run through the real state machines and coordinator on one thread.
 */
final class Simulation extends CoordinatorListener {
  private static final long TICK = TimeUnit.MILLISECONDS.toNanos(50);
  private static final long END_OF_TIME = TimeUnit.MINUTES.toNanos(15);
  private static final FailureConfig FAILURE_CONFIG =
      new FailureConfig(Duration.ofSeconds(25), Duration.ofSeconds(4), 4, true, false);

  /** A safeguard to take out, by tampering with the messages that carry it. */
  enum Without {
    NOTHING,
    COMMIT_VOTE,
    EPOCH_CHECK,
    RELAY_OF_A_YES,
    CHECK_OF_AN_ABORTED_VOTE,
    CHECK_OF_A_PAIRED_VOTE;

    /** Returns whether a vote that ends so is taken for a yes, whatever its slots hold. */
    boolean trusts(SimulatedFabric.VoteEnd end) {
      return (this == CHECK_OF_AN_ABORTED_VOTE && end == SimulatedFabric.VoteEnd.ABORTED)
          || (this == CHECK_OF_A_PAIRED_VOTE && end == SimulatedFabric.VoteEnd.PAIRED_WITH_A_CALL);
    }
  }

  private record Event(long time, long order, Runnable action) {}

  final Random random;
  final GroupSpec spec;
  final List<SimulatedRank.Instruction> program = new ArrayList<>();
  final List<ScheduledFault> faults = new ArrayList<>();
  final boolean isAllInSteps;
  final Without without;
  final Map<String, Integer> counts = new HashMap<>();
  int recoveries;
  FailureCause cause;

  private final long seed;

  private final double loss;
  private final Coordinator coordinator = new Coordinator(new PauseAwareClock(this::now), this);
  private final List<SimulatedRank> ranks = new ArrayList<>();
  private final Map<Long, SimulatedFabric> fabrics = new HashMap<>();
  private final Queue<Event> events =
      new PriorityQueue<>(Comparator.comparingLong(Event::time).thenComparingLong(Event::order));
  private long now;
  private long sequence;
  private long driverPausedUntil;
  private long failureHeldUntil;
  private boolean allFormed;
  private boolean stepReturnedWrongly;
  private int lastCheckedStep = -1;
  private long expectedAtStep;

  Simulation(long seed, Without without) {
    this.seed = seed;
    this.without = without;
    this.random = new Random(Hashing.of(seed));
    int largest = seed % 100 == 0 ? 1024 : seed % 10 == 0 ? 64 : 6;
    int size = seed % 1000 == 0 ? 1024 : 1 + random.nextInt(largest);
    this.spec = new GroupSpec(new GroupId(0, 0), size, FAILURE_CONFIG);
    this.loss = random.nextDouble() * (size > 64 ? 0.02 : 0.25);
    this.isAllInSteps = random.nextInt(3) > 0;
    for (int part = 1 + random.nextInt(3); part > 0; part--) {
      boolean step = isAllInSteps || random.nextBoolean();
      if (step) {
        program.add(SimulatedRank.Instruction.BEGIN_STEP);
      }
      program.addAll(
          Collections.nCopies(1 + random.nextInt(3), SimulatedRank.Instruction.ALL_REDUCE));
      if (step) {
        program.add(SimulatedRank.Instruction.VOTE);
      }
    }
    program.add(SimulatedRank.Instruction.VOTE);
    for (int left = 1 + random.nextInt(4); left > 0; left--) {
      faults.add(new ScheduledFault(random, size, program.size()));
    }
    IntStream.range(0, size).forEach(rank -> ranks.add(new SimulatedRank(this, rank)));
  }

  /** Runs to the end, and returns the promise that was broken, if any was. */
  Optional<String> run() {
    for (; !ranks.stream().allMatch(SimulatedRank::hasEnded); now += TICK) {
      if (now > END_OF_TIME) {
        return Optional.of("a rank never ended in " + this);
      }
      if (stepReturnedWrongly) {
        return Optional.of("a step returned that had not succeeded on all ranks in " + this);
      }
      while (!events.isEmpty() && events.element().time() <= now) {
        events.remove().action().run();
      }
      if (now >= driverPausedUntil) {
        coordinator.tick();
      }
      for (SimulatedRank rank : ranks) {
        if (rank.isRunning()) {
          rank.act();
          sendHeartbeatIfDue(rank);
        }
      }
    }
    return Optional.ofNullable(brokenPromise()).map(promise -> promise + " in " + this);
  }

  /** Notes a case that was reached, so that the test can require that some schedule has it. */
  void count(String what) {
    counts.merge(what, 1, Integer::sum);
  }

  /** Holds withRecovery to its promise, as a rank returns from the vote at an instruction. */
  void checkStepReturn(SimulatedRank returning, int instruction) {
    if (instruction != lastCheckedStep) {
      lastCheckedStep = instruction;
      expectedAtStep = expectedBefore(instruction);
      stepReturnedWrongly |= ranks.stream().anyMatch(rank -> rank.votedAt < instruction);
    }
    stepReturnedWrongly |= returning.state != expectedAtStep;
  }

  private long expectedBefore(int instruction) {
    long expected = 0;
    for (int left =
            Collections.frequency(
                program.subList(0, instruction), SimulatedRank.Instruction.ALL_REDUCE);
        left > 0;
        left--) {
      long state = expected;
      expected =
          ranks.stream().mapToLong(rank -> SimulatedRank.contribution(state, rank.rank)).sum();
    }
    return expected;
  }

  private String brokenPromise() {
    long expected = expectedBefore(program.size());
    List<ScheduledFault.FaultKind> struck =
        faults.stream().filter(t -> t.struck).map(t -> t.kind).toList();
    if (hasCommitted()) {
      for (SimulatedRank rank : ranks) {
        if (rank.state != expected || !rank.hasRunWholeProgram()) {
          return "a wrong result was committed";
        }
        // Spark does not count a stage unless every task has ended well.
        boolean excused =
            faults.stream()
                .anyMatch(t -> t.struck && t.rank == rank.rank && !t.kind.isSurvivable());
        if (cause != null || !(rank.committed || excused)) {
          return "only some ranks committed";
        }
      }
      return null;
    }
    boolean transportFault =
        struck.contains(ScheduledFault.FaultKind.STALL)
            || struck.contains(ScheduledFault.FaultKind.ERROR);
    if (struck.stream().allMatch(ScheduledFault.FaultKind::isSurvivable)
        && (isAllInSteps || !transportFault)) {
      return "a group that could have survived failed";
    }
    FailureCause.Category due =
        struck.size() != 1
            ? null
            : switch (struck.get(0)) {
              case WRONG_CALL, EARLY_RETURN -> FailureCause.Category.MISMATCH;
              case LATE, STALL -> FailureCause.Category.TIMEOUT;
              case ERROR -> FailureCause.Category.TRANSPORT;
              case THROW -> FailureCause.Category.PEER_FAILED;
              default -> null;
            };
    return due != null && (cause == null || cause.kind() != due)
        ? "the wrong cause was named"
        : null;
  }

  boolean hasCommitted() {
    return ranks.stream().anyMatch(rank -> rank.committed);
  }

  private void sendHeartbeatIfDue(SimulatedRank rank) {
    boolean due =
        rank.hasNews
            || rank.machine.isAwaitingCoordinator()
            || now - rank.reportedAt >= spec.heartbeatNanos();
    if (due && rank.isRunning() && !rank.machine.isDecided()) {
      rank.hasNews = false;
      rank.reportedAt = now;
      byte[] heartbeat = HeartbeatCodec.HEARTBEATS.encode(List.of(rank.machine.heartbeat()));
      transmit(
          rank,
          () -> onDriver(() -> answer(rank, HeartbeatCodec.HEARTBEATS.decode(heartbeat).get(0))));
    }
  }

  private void answer(SimulatedRank rank, Heartbeat heartbeat) {
    HeartbeatResponse real =
        coordinator.onHeartbeat(without == Without.EPOCH_CHECK ? asCurrent(heartbeat) : heartbeat);
    HeartbeatResponse response = tampered(real, heartbeat);
    // A thousand copies of the bootstrap info would only slow the test down.
    HeartbeatResponse sent =
        spec.size() > 64
            ? response
            : HeartbeatCodec.RESPONSES
                .decode(HeartbeatCodec.RESPONSES.encode(List.of(response)))
                .get(0);
    transmit(
        rank,
        () ->
            at(
                rank.pausedUntil,
                () ->
                    Optional.of(sent)
                        .filter(d -> !rank.hasEnded())
                        .ifPresent(rank.machine::apply)));
  }

  private HeartbeatResponse tampered(HeartbeatResponse real, Heartbeat heartbeat) {
    if (without == Without.COMMIT_VOTE && heartbeat.activity() == RankActivity.COMMITTING) {
      return new HeartbeatResponse(
          Long.MAX_VALUE, heartbeat.epoch(), 0, true, false, null, null, List.of(), null);
    }
    return without != Without.RELAY_OF_A_YES
        ? real
        : new HeartbeatResponse(
            real.revision(),
            real.epoch(),
            0,
            real.committed(),
            real.halted(),
            real.recovery(),
            real.failure(),
            real.bootstrapInfos(),
            real.linkProbe());
  }

  private Heartbeat asCurrent(Heartbeat r) {
    return new Heartbeat(
        r.spec(),
        r.rank(),
        r.location(),
        r.gpu(),
        r.stats(),
        r.serial(),
        recoveries,
        r.votesPassed(),
        r.activity(),
        r.inputProgress(),
        r.input(),
        r.pending(),
        r.connecting(),
        r.digests(),
        r.recent(),
        r.halted(),
        r.unrecoverable(),
        r.fault(),
        r.bootstrapInfo(),
        r.linkProbe(),
        r.reports(),
        r.output(),
        r.stack());
  }

  /** Loses, delays, reorders and repeats. */
  private void transmit(SimulatedRank rank, Runnable delivery) {
    if (now >= rank.cutOffUntil && random.nextDouble() >= loss) {
      later(random.nextInt(120), delivery);
    }
    if (now >= rank.cutOffUntil && random.nextDouble() < loss) {
      later(random.nextInt(3000), delivery);
    }
  }

  private void onDriver(Runnable action) {
    at(driverPausedUntil, action);
  }

  private void at(long time, Runnable action) {
    if (time <= now) {
      action.run();
    } else {
      events.add(new Event(time, sequence++, action));
    }
  }

  void later(int millis, Runnable action) {
    at(now + 1 + TimeUnit.MILLISECONDS.toNanos(millis), action);
  }

  long now() {
    return now;
  }

  void pauseDriver(long nanos) {
    driverPausedUntil = Math.max(driverPausedUntil, now + nanos);
  }

  void sparkNoticesLossOf(String executor) {
    later(
        random.nextInt(1000),
        () -> onDriver(() -> coordinator.executorLost(executor, "it exited")));
  }

  boolean haveAllFormed() {
    allFormed = allFormed || ranks.stream().allMatch(rank -> rank.hasFormed);
    return allFormed;
  }

  byte[] newBootstrapInfo() {
    return ByteBuffer.allocate(Long.BYTES).putLong(sequence++).array();
  }

  SimulatedFabric fabric(List<byte[]> bootstrapInfos) {
    long id =
        Hashing.of(
            bootstrapInfos.stream()
                .mapToLong(bootstrapInfo -> ByteBuffer.wrap(bootstrapInfo).getLong())
                .toArray());
    return fabrics.computeIfAbsent(id, unused -> new SimulatedFabric(spec.size(), random));
  }

  @Override
  public void late(GroupId group, String warning) {}

  @Override
  public void recovering(GroupId group, FailureCause cause, String flightTable) {
    recoveries++;
  }

  @Override
  public void failed(GroupId group, FailureCause cause, RankFault thrown, String flightTable) {
    assertThat(flightTable.lines().count()).isLessThanOrEqualTo(14);
    this.cause = cause;
    if (random.nextInt(4) == 0) {
      count("failure held back");
      failureHeldUntil = now + TimeUnit.MILLISECONDS.toNanos(random.nextInt(8000));
    }
  }

  @Override
  public boolean mayAnnounceFailure(GroupId group) {
    return now >= failureHeldUntil;
  }

  @Override
  public void linksProbed(LinkProbeResult result) {
    count("links probed");
  }

  @Override
  public void silent(String executor) {}

  @Override
  public String toString() {
    return "seed %d: %d ranks, %s, %s, %d recoveries, %s"
        .formatted(seed, spec.size(), program, faults, recoveries, cause);
  }
}
