package io.sparkcollectives.internal.simulation;

import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.internal.memory.HostMemory;
import io.sparkcollectives.internal.protocol.StepVote;
import io.sparkcollectives.internal.transport.Operation;
import io.sparkcollectives.internal.transport.Span;
import io.sparkcollectives.internal.transport.Transport;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * The network under one rendezvous, which behaves as NCCL does: it compares no calls, ends an
 * operation at different times on different ranks, and answers a dead peer with silence, an error
 * or garbage.
 */
final class SimulatedFabric {
  /** What a rank's transport does with its next operation. */
  enum TransportFault {
    STALL,
    ERROR
  }

  /** How a vote's allgather ended on a rank. */
  enum VoteEnd {
    INTACT,
    ABORTED,
    PAIRED_WITH_A_CALL
  }

  /** The ranks' operations that have the same number, whatever each of them is. */
  private static final class Meeting {
    int arrivals;
    int voters;
    long sum;
    long[] slots;
  }

  private final int size;
  private final Random random;
  private final List<Meeting> meetings = new ArrayList<>();
  private long[] lastSlots;

  /** The first operation that a dead rank had not ended. Only such a kernel sends garbage. */
  private int firstAborted = Integer.MAX_VALUE;

  SimulatedFabric(int size, Random random) {
    this.size = size;
    this.random = random;
    this.lastSlots = new long[size * StepVote.SLOT_WORDS];
  }

  private Meeting arrive(int operation) {
    if (meetings.size() == operation) {
      meetings.add(new Meeting());
    }
    meetings.get(operation).arrivals++;
    return meetings.get(operation);
  }

  /** One rank's transport. Its only data is one number, which each allreduce sums in place. */
  static final class Endpoint implements Transport {
    VoteEnd voteEnd;

    private final Function<List<byte[]>, SimulatedFabric> fabrics;
    private final byte[] bootstrapInfo;
    private final long[] memory;
    private final Supplier<TransportFault> transportFaults;
    private SimulatedFabric fabric;
    private int started;
    private int finished;
    private Operation current;
    private boolean stalled;
    private boolean aborted;

    Endpoint(
        Function<List<byte[]>, SimulatedFabric> fabrics,
        byte[] bootstrapInfo,
        long[] memory,
        Supplier<TransportFault> transportFaults) {
      this.fabrics = fabrics;
      this.bootstrapInfo = bootstrapInfo;
      this.memory = memory;
      this.transportFaults = transportFaults;
    }

    @Override
    public byte[] bootstrapInfo() {
      return bootstrapInfo;
    }

    @Override
    public boolean canStart() {
      return started == finished;
    }

    @Override
    public void start(List<Operation> transfer) {
      current = transfer.get(0);
      voteEnd = null;
      if (current instanceof Operation.Connect connect) {
        fabric = fabrics.apply(connect.bootstrapInfos());
      }
      Meeting meeting = fabric.arrive(started++);
      if (current instanceof Operation.AllGather vote) {
        meeting.slots = meeting.voters++ == 0 ? new long[fabric.lastSlots.length] : meeting.slots;
        wordsOf(vote.input())
            .get(meeting.slots, vote.group().rank() * StepVote.SLOT_WORDS, StepVote.SLOT_WORDS);
      } else {
        meeting.sum += memory[0];
      }
    }

    private static LongBuffer wordsOf(Span span) {
      return HostMemory.window(span.address(), (int) span.bytes()).asLongBuffer();
    }

    @Override
    public Progress poll(long maxWaitNanos) {
      TransportFault transportFault = stalled ? null : transportFaults.get();
      stalled |= transportFault == TransportFault.STALL;
      if (aborted || transportFault == TransportFault.ERROR) {
        throw new TransportException("a simulated error");
      }
      Meeting meeting = fabric.meetings.get(finished);
      if (!stalled && fabric.firstAborted < Integer.MAX_VALUE && fabric.random.nextBoolean()) {
        switch (fabric.random.nextInt(finished >= fabric.firstAborted ? 3 : 2)) {
          case 0 -> throw new TransportException("the peer is gone");
          case 1 -> stalled = true;
          default -> finishWithGarbage(meeting, VoteEnd.ABORTED);
        }
      } else if (!stalled && meeting.arrivals == fabric.size && fabric.random.nextInt(3) > 0) {
        if (meeting.voters % fabric.size == 0) {
          fabric.lastSlots = meeting.voters == 0 ? fabric.lastSlots : meeting.slots;
          finish(meeting.sum, meeting.slots, VoteEnd.INTACT);
        } else if (fabric.random.nextInt(4) > 0) {
          finishWithGarbage(meeting, VoteEnd.PAIRED_WITH_A_CALL);
        } else {
          stalled = true;
        }
      }
      return new Progress(finished, true, 0);
    }

    /** Some slots may be whole. The others stay clear, or get noise, or an earlier vote's. */
    private void finishWithGarbage(Meeting meeting, VoteEnd end) {
      long[] slots =
          switch (meeting.slots == null ? 0 : fabric.random.nextInt(3)) {
            case 0 -> fabric.lastSlots;
            case 1 -> meeting.slots;
            default -> fabric.random.longs(meeting.slots.length).toArray();
          };
      finish(fabric.random.nextLong(), slots, end);
    }

    private void finish(long sum, long[] slots, VoteEnd end) {
      if (current instanceof Operation.AllGather vote) {
        wordsOf(vote.data()).put(slots);
        voteEnd = end;
      } else if (!(current instanceof Operation.Connect)) {
        memory[0] = sum;
      }
      finished++;
    }

    @Override
    public void abort() {
      aborted = true;
      if (fabric != null) {
        fabric.firstAborted = Math.min(fabric.firstAborted, finished);
      }
    }
  }
}
