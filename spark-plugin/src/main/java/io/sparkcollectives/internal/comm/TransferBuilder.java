package io.sparkcollectives.internal.comm;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.internal.common.RankGroup;
import io.sparkcollectives.internal.memory.Arena;
import io.sparkcollectives.internal.memory.NativeBuffer;
import io.sparkcollectives.internal.protocol.CallSignature;
import io.sparkcollectives.internal.protocol.SequenceId;
import io.sparkcollectives.internal.protocol.SequencedCall;
import io.sparkcollectives.internal.transport.Operation;
import io.sparkcollectives.internal.transport.Span;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Builds the transfer of one call, or of a group of calls. A device buffer is borrowed where it is.
 * A Java array may move, so it is staged: copied in at once, and out when the transfer has ended.
 */
final class TransferBuilder {
  private record BufferUse(Buffer buffer, boolean written) {}

  final RankGroup group;
  final Transfer transfer = new Transfer();
  private final RankContextImpl rank;
  private final int copy;
  private final List<BufferUse> uses = new ArrayList<>(2);
  private final List<Buffer> writtenArrays = new ArrayList<>(0);
  private final List<Operation> copiesOut = new ArrayList<>(0);
  private final List<CallSignature> collectives = new ArrayList<>(1);
  private final List<Operation> operations = new ArrayList<>(1);
  private final List<Operation.Message> sends = new ArrayList<>(0);
  private final List<Operation.Message> receives = new ArrayList<>(0);
  private int exchanges;

  /** Takes which of the communicators over this group the transfer is for, from 1. */
  TransferBuilder(RankContextImpl rank, RankGroup group, int copy) {
    this.rank = rank;
    this.group = group;
    this.copy = copy;
  }

  boolean isFor(RankGroup other, int otherCopy) {
    return group.id() == other.id() && copy == otherCopy;
  }

  Arena arena() {
    return rank.arena();
  }

  /** Returns about how large a result this rank could hold. */
  long room() {
    return arena().available() / rank.ranksSharingDevice();
  }

  Span read(Buffer buffer) {
    return borrow(buffer, true, false);
  }

  Span write(Buffer buffer) {
    return borrow(buffer, false, true);
  }

  Span update(Buffer buffer) {
    return borrow(buffer, true, true);
  }

  /** Returns uninitialized device memory that is freed with the transfer. */
  Span scratch(ElementType type, long count) {
    return Span.of(own(arena().allocate(type, count)));
  }

  /** Returns memory that both Java and the transport can reach, and is freed with the transfer. */
  Span staging(ElementType type, long count) {
    return Span.of(own(arena().allocateStaging(type, count)));
  }

  private NativeBuffer own(NativeBuffer buffer) {
    transfer.onRelease.add(buffer::close);
    return buffer;
  }

  private Span borrow(Buffer buffer, boolean read, boolean written) {
    for (BufferUse use : uses) {
      if ((written || use.written()) && use.buffer().overlaps(buffer)) {
        throw new IllegalArgumentException(
            "Calls that run together cannot share a buffer that one of them writes. Use two"
                + " buffers.");
      }
    }
    Span span =
        buffer instanceof NativeBuffer own ? retain(own, written) : stage(buffer, read, written);
    uses.add(new BufferUse(buffer, written));
    return span;
  }

  private Span retain(NativeBuffer buffer, boolean written) {
    if (!buffer.belongsTo(arena())) {
      throw new IllegalArgumentException(
          "This buffer belongs to another rank. Use one from this communicator's allocate.");
    }
    transfer.onRelease.add(buffer.retainForCall(written));
    return Span.of(buffer);
  }

  private Span stage(Buffer original, boolean read, boolean written) {
    // Slicing refuses a closed buffer now, and lets the caller close it before it is written.
    Buffer array = original.slice(0, original.count());
    if (rank.history().isBeingWritten(array)) {
      rank.runner().awaitAll();
    }
    NativeBuffer staged = own(arena().allocateStaging(array.type(), array.count()));
    if (read) {
      staged.copyFrom(array);
    }
    if (written) {
      writtenArrays.add(array);
      transfer.onSuccess.add(() -> staged.copyTo(array));
    }
    if (arena().device().isHost()) {
      return Span.of(staged);
    }
    Span onDevice = scratch(array.type(), array.count());
    if (read) {
      transfer.operations.add(Span.of(staged).copyTo(onDevice));
    }
    if (written) {
      copiesOut.add(onDevice.copyTo(Span.of(staged)));
    }
    return onDevice;
  }

  void addCollective(CallSignature call, Operation operation) {
    collectives.add(call);
    operations.add(operation);
  }

  /** Notes that the collective's data travels as messages between pairs of ranks. */
  void countExchange() {
    exchanges++;
  }

  void addSend(int peer, Span data) {
    sends.add(new Operation.Message(peer, data));
  }

  void addReceive(int peer, Span data) {
    receives.add(new Operation.Message(peer, data));
  }

  /** Has {@code plan} list a second phase's operations, and returns the way to its result. */
  <T> Supplier<T> inSecondPhase(Function<List<Operation>, T> plan) {
    AtomicReference<@Nullable T> result = new AtomicReference<>();
    transfer.secondPhase =
        () -> {
          List<Operation> planned = new ArrayList<>();
          result.set(plan.apply(planned));
          return planned;
        };
    return () -> requireNonNull(result.get());
  }

  /** Completes the transfer, with its collectives in a sequence. If this throws, it is unusable. */
  Transfer build(SequenceId sequence) {
    if (!sends.isEmpty() || !receives.isEmpty()) {
      copyOwnMessages();
    }
    for (int i = 0; i < collectives.size(); i++) {
      CallSignature call = collectives.get(i);
      addCall(
          sequence,
          collectives.size() == 1
              ? call
              : call.with("call " + (i + 1) + " of a group of " + collectives.size()));
    }
    // The transfer's own messages follow those of its collectives.
    if (exchanges > 0) {
      rank.history().countExchanges(group, exchanges);
    }
    int self = group.members()[group.rank()];
    for (Operation.Message send : sends) {
      addMessage("send", self, group.members()[send.peer()], send.data());
    }
    for (Operation.Message receive : receives) {
      addMessage("recv", group.members()[receive.peer()], self, receive.data());
    }
    if (!sends.isEmpty() || !receives.isEmpty()) {
      operations.add(new Operation.Exchange(group, sends, receives));
    }
    if (!operations.isEmpty()) {
      transfer.operations.add(
          operations.size() > 1 ? new Operation.Fused(operations) : operations.get(0));
    }
    transfer.operations.addAll(copiesOut);
    writtenArrays.forEach(array -> rank.history().addArrayWrite(array, transfer));

    return transfer;
  }

  /** Equal splits share their sequences, so ranks must also agree on which one a call is for. */
  private void addCall(SequenceId sequence, CallSignature call) {
    transfer.calls.add(
        new SequencedCall(sequence, copy == 1 ? call : call.with("on equal split " + copy)));
  }

  private void addMessage(String name, int from, int to, Span data) {
    // Across such a collective, a message would be taken for part of it.
    long before = rank.history().exchanges(group);
    String detail = before == 0 ? "" : "after " + before + " of gather, scatter and allToAll";
    addCall(
        new SequenceId(group.id(), from, to),
        new CallSignature(name, data.type(), data.count(), null, CallSignature.ANY, detail));
  }

  /** Turns this rank's messages to itself into copies. */
  private void copyOwnMessages() {
    List<Span> from = takeOwn(sends);
    List<Span> to = takeOwn(receives);
    if (from.size() != to.size()) {
      throw new IllegalArgumentException(
          "A rank can send to itself only with the matching recv in the same sendRecv or group.");
    }
    for (int i = 0; i < from.size(); i++) {
      Span source = from.get(i);
      Span target = to.get(i);
      if (source.type() != target.type() || source.count() != target.count()) {
        throw new IllegalArgumentException(
            "This rank sends itself %d %s, but receives %d %s. They must be equal."
                .formatted(source.count(), source.type(), target.count(), target.type()));
      }
      transfer.operations.add(source.copyTo(target));
    }
  }

  private List<Span> takeOwn(List<Operation.Message> messages) {
    Predicate<Operation.Message> isOwn = message -> message.peer() == group.rank();
    List<Span> own = messages.stream().filter(isOwn).map(Operation.Message::data).toList();
    messages.removeIf(isOwn);
    return own;
  }
}
