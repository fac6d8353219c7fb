package io.sparkcollectives.group;

import io.sparkcollectives.api.CollectiveException;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.transport.Operation;
import io.sparkcollectives.transport.Team;

/** A real {@link Member}, driven as {@link Participant} drives it but one poll at a time. */
final class SimulatedRank {
  enum Instruction {
    ALL_REDUCE,
    BEGIN_STEP,
    VOTE
  }

  private enum Phase {
    FORMING,
    RUNNING,
    IN_CALL,
    VOTING,
    LEAVING,
    ENDED
  }

  final int rank;
  final Member member;
  long state;
  boolean committed;
  boolean crashed;
  boolean hasFormed;
  boolean hasNews = true;
  long pausedUntil;
  long cutOffUntil;
  long reportedAt;

  private final Simulation world;
  private final Ticks clock;
  private final long[] memory = new long[1];
  private SimulatedFabric.Endpoint endpoint;
  private Phase phase = Phase.FORMING;
  private int next;
  private int stepStart;
  private long stateBeforeStep;
  private long votesBefore;
  private long busyUntil;
  private boolean abortHangs;
  private Transfer call;

  SimulatedRank(Simulation world, int rank) {
    this.world = world;
    this.rank = rank;
    this.clock = new Ticks(world::now);
    this.member =
        new Member(
            world.charter,
            rank,
            new Identity("e" + rank, "host"),
            (number, size) ->
                endpoint =
                    new SimulatedFabric.Endpoint(
                        world::fabric, world.newCard(), memory, this::mishap),
            clock,
            abort -> {
              if (!abortHangs) {
                world.later(world.random.nextInt(600), abort);
              }
            },
            () -> hasNews = true);
    member.open(true);
  }

  static long contribution(long state, int rank) {
    return state * 31 + rank + 1;
  }

  boolean hasEnded() {
    return crashed || phase == Phase.ENDED;
  }

  boolean hasRunWholeProgram() {
    return next >= world.program.size() - 1;
  }

  boolean isRunning() {
    return !hasEnded() && world.now() >= pausedUntil;
  }

  private boolean strikes(Trouble.Kind kind) {
    for (Trouble trouble : world.troubles) {
      if (trouble.kind == kind && trouble.rank == rank && !trouble.struck && isDue(trouble)) {
        return trouble.struck = true;
      }
    }
    return false;
  }

  private boolean isDue(Trouble trouble) {
    return next >= trouble.fromInstruction
        && switch (trouble.moment) {
          case ANY -> true;
          case VOTE -> phase == Phase.VOTING || member.isInStep();
          case RECOVERY -> member.isTroubled() || (phase == Phase.FORMING && hasFormed);
        };
  }

  private SimulatedFabric.Mishap mishap() {
    if (world.isAllInSteps && !world.haveAllFormed()) {
      return null;
    }
    if (strikes(Trouble.Kind.STALL)) {
      return SimulatedFabric.Mishap.STALL;
    }
    return strikes(Trouble.Kind.ERROR) ? SimulatedFabric.Mishap.ERROR : null;
  }

  void act() {
    if (phase == Phase.VOTING || world.random.nextBoolean()) {
      sufferFromOutside();
    }
    if (!isRunning()) {
      return;
    }
    clock.now();
    member.tick();
    if (phase == Phase.VOTING && member.votesPassed() > votesBefore) {
      committed = ++next == world.program.size();
      phase = committed ? Phase.LEAVING : Phase.RUNNING;
    }
    if (member.hasFailed() || phase == Phase.LEAVING) {
      leave();
    } else if (phase != Phase.FORMING && member.setback() != null && world.now() >= busyUntil) {
      phase = Phase.FORMING;
      next = stepStart;
      state = stateBeforeStep;
    } else if (phase == Phase.FORMING && member.tryForm()) {
      hasFormed = true;
      phase = Phase.RUNNING;
    } else if (phase == Phase.IN_CALL && call.hasSucceeded()) {
      state = memory[0];
      next++;
      phase = Phase.RUNNING;
    } else if (phase == Phase.RUNNING && world.now() >= busyUntil) {
      runOwnCode();
    }
    member.advance(0);
  }

  private void sufferFromOutside() {
    long stall = world.charter.limits().stallTimeout().toNanos();
    abortHangs |= strikes(Trouble.Kind.ABORT_HANGS);
    if (strikes(Trouble.Kind.SHORT_PAUSE)) {
      pausedUntil = world.now() + stall / 4;
    } else if (strikes(Trouble.Kind.LONG_PAUSE)) {
      pausedUntil = world.now() + world.random.nextLong(stall / 2, 3 * stall);
    } else if (strikes(Trouble.Kind.CUT_OFF)) {
      cutOffUntil = world.now() + world.random.nextLong(10 * stall);
    } else if (strikes(Trouble.Kind.DRIVER_PAUSE)) {
      world.pauseDriver(world.random.nextLong(stall, stall * 5 / 4));
    } else if (strikes(Trouble.Kind.CANCEL)) {
      member.fail(Fault.Kind.LOST, new CollectiveException("cancelled"));
    } else if (strikes(Trouble.Kind.CRASH)) {
      crash();
      world.sparkNoticesLossOf("e" + rank);
    } else if (strikes(Trouble.Kind.UNNOTICED_CRASH)) {
      crash();
    }
  }

  private void crash() {
    crashed = true;
    endpoint.abort();
  }

  private void runOwnCode() {
    Limits limits = world.charter.limits();
    Instruction instruction = world.program.get(next);
    // In a run that is void already, bad code would be forgiven, and not happen again.
    boolean counts = !member.isBroken();
    if (strikes(Trouble.Kind.SLOW_CODE)) {
      busyUntil = world.now() + limits.stallTimeout().toNanos() * 5 / 4;
    } else if (counts && strikes(Trouble.Kind.LATE)) {
      busyUntil = world.now() + limits.timeout().toNanos() * 2;
    } else if (counts && strikes(Trouble.Kind.THROW)) {
      member.fail(Fault.Kind.FATAL, new IllegalStateException("the user's own"));
    } else if (instruction == Instruction.BEGIN_STEP) {
      member.beginStep();
      stepStart = ++next;
      stateBeforeStep = state;
      phase = Phase.FORMING;
    } else if (instruction == Instruction.VOTE
        || (counts && world.charter.size() > 1 && strikes(Trouble.Kind.EARLY_RETURN))) {
      votesBefore = member.votesPassed();
      member.vote();
      phase = Phase.VOTING;
    } else {
      boolean wrong = counts && world.charter.size() > 1 && strikes(Trouble.Kind.WRONG_CALL);
      // Each rank errs in its own way, or two of them could agree.
      int count = wrong ? 2 + rank : 1;
      memory[0] = contribution(state, rank) + count - 1;
      call =
          new Transfer()
              .claim(
                  Lane.ofTeam(Team.WHOLE_GROUP),
                  new Call("allReduce", ElementType.INT64, count, ReduceOp.SUM, Call.ANY, ""))
              .add(new Operation.Copy(0, 0, 0));
      member.submit(call);
      phase = Phase.IN_CALL;
    }
  }

  private void leave() {
    phase = Phase.LEAVING;
    if (member.isDecided()) {
      member.abort();
      if (member.isTransportGone() || member.isAbortOverdue()) {
        phase = Phase.ENDED;
      }
    }
  }
}
