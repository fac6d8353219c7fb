package io.sparkcollectives.rank;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.group.Transfer;
import io.sparkcollectives.memory.NativeBuffer;
import io.sparkcollectives.transport.Operation;
import io.sparkcollectives.transport.Span;
import java.util.ArrayList;
import java.util.List;

/**
 * The memory that one transfer uses. A device buffer is borrowed where it is. A Java array may
 * move, so it goes through memory that does not: in at once, and out when the transfer has ended.
 */
final class Loans {
  private record Use(Buffer buffer, boolean written) {}

  private final Rank rank;
  private final Transfer transfer;
  private final List<Use> uses = new ArrayList<>(2);
  private final List<Buffer> writtenArrays = new ArrayList<>(1);
  private final List<Operation> copiesIn = new ArrayList<>(1);
  private final List<Operation> copiesOut = new ArrayList<>(1);

  Loans(Rank rank, Transfer transfer) {
    this.rank = rank;
    this.transfer = transfer;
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
    return spanOf(own(rank.arena().allocate(type, count)));
  }

  /** Returns memory that both Java and the transport can reach, and is freed with the transfer. */
  Span staging(ElementType type, long count) {
    return spanOf(own(rank.arena().allocateStaging(type, count)));
  }

  private NativeBuffer own(NativeBuffer buffer) {
    transfer.onRelease(buffer::close);
    return buffer;
  }

  static Span spanOf(NativeBuffer buffer) {
    return new Span(buffer.address(), buffer.type(), buffer.count());
  }

  private Span borrow(Buffer buffer, boolean read, boolean written) {
    for (Use use : uses) {
      if ((written || use.written()) && use.buffer().overlaps(buffer)) {
        throw new IllegalArgumentException(
            "Calls that run together cannot share a buffer that one of them writes. Use two"
                + " buffers.");
      }
    }
    Span span =
        buffer instanceof NativeBuffer own ? lend(own, written) : stage(buffer, read, written);
    uses.add(new Use(buffer, written));
    return span;
  }

  private Span lend(NativeBuffer buffer, boolean written) {
    if (!buffer.belongsTo(rank.arena())) {
      throw new IllegalArgumentException(
          "This buffer belongs to another rank. Use one from this communicator's allocate.");
    }
    transfer.onRelease(buffer.lendToCall(written));
    return spanOf(buffer);
  }

  private Span stage(Buffer original, boolean read, boolean written) {
    // Slicing refuses a closed buffer now, and lets the caller close it before it is written.
    Buffer array = original.slice(0, original.count());
    if (rank.ledger().isBeingWritten(array)) {
      rank.participant().awaitCalls();
    }
    NativeBuffer staged = own(rank.arena().allocateStaging(array.type(), array.count()));
    if (read) {
      staged.copyFrom(array);
    }
    if (written) {
      writtenArrays.add(array);
      transfer.onSuccess(() -> staged.copyTo(array));
    }
    if (rank.arena().device().isHost()) {
      return spanOf(staged);
    }
    Span onDevice = scratch(array.type(), array.count());
    if (read) {
      copiesIn.add(Draft.copy(spanOf(staged), onDevice));
    }
    if (written) {
      copiesOut.add(Draft.copy(onDevice, spanOf(staged)));
    }
    return onDevice;
  }

  /** Puts operations into the transfer, between the copies to and from the device. */
  void surround(List<Operation> operations) {
    copiesIn.forEach(transfer::add);
    operations.forEach(transfer::add);
    copiesOut.forEach(transfer::add);
    writtenArrays.forEach(array -> rank.ledger().addArrayWrite(array, transfer));
  }
}
