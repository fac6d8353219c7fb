package io.sparkcollectives.internal.comm;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.internal.common.Hashing;
import io.sparkcollectives.internal.common.RankGroup;
import io.sparkcollectives.internal.protocol.CallSignature;
import io.sparkcollectives.internal.transport.Operation;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Plans {@code split}: the ranks share their colors and keys, and each works out its own group. */
final class CommunicatorSplitter {
  /** Each holds connections and, on NCCL, device memory until the rank ends. */
  private static final int MAX_SPLITS = 1024;

  private CommunicatorSplitter() {}

  static Supplier<Optional<Communicator>> plan(
      RankContextImpl rank, TransferBuilder builder, int color, int key) {
    RankGroup parent = builder.group;
    SizeHeaders headers =
        SizeHeaders.allGather(builder, CallSignature.SPLIT, Math.max(color, -1), key);
    return builder.inSecondPhase(
        operations -> {
          long[] colors = headers.column(0);
          long[] keys = headers.column(1);
          long signature = Hashing.of(parent.id(), Hashing.of(colors), Hashing.of(keys));
          RankGroup child = color < 0 ? null : groupOf(parent, signature, colors, keys);
          // Splitting alike in a loop gives another communicator over the same connections.
          int copy = rank.history().countSplit(signature);
          if (copy == 1) {
            if (rank.history().splits() > MAX_SPLITS) {
              throw new IllegalStateException(
                  "A rank can make %d different splits. Keep and reuse them."
                      .formatted(MAX_SPLITS));
            }
            Operation.Split split = new Operation.Split(parent, child);
            rank.runner().connection().addSplit(split);
            operations.add(split);
          }
          return Optional.ofNullable(child).map(group -> new RankCommunicator(rank, group, copy));
        });
  }

  private static RankGroup groupOf(RankGroup parent, long signature, long[] colors, long[] keys) {
    long color = colors[parent.rank()];
    List<Integer> inOrder =
        IntStream.range(0, parent.size())
            .filter(member -> colors[member] == color)
            .boxed()
            .sorted(Comparator.comparingLong(member -> keys[member]))
            .toList();
    return new RankGroup(
        Hashing.add(signature, color),
        inOrder.stream().mapToInt(member -> parent.members()[member]).toArray(),
        inOrder.indexOf(parent.rank()));
  }
}
