package io.sparkcollectives.rank;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.group.Call;
import io.sparkcollectives.transport.Hashing;
import io.sparkcollectives.transport.Operation;
import io.sparkcollectives.transport.Team;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Plans {@code split}: the ranks share their colors and keys, and each works out its own team. */
final class Splits {
  /** Each holds connections and, on NCCL, device memory until the rank ends. */
  private static final int MAX_SPLITS = 1024;

  private Splits() {}

  static Supplier<Optional<Communicator>> plan(Rank rank, Draft draft, int color, int key) {
    Team parent = draft.team();
    Headers headers = Headers.allGather(draft, Call.SPLIT, Math.max(color, -1), key);
    return SizedCalls.inSecondPhase(
        draft,
        operations -> {
          long[] colors = headers.column(0);
          long[] keys = headers.column(1);
          long signature = Hashing.of(parent.id(), Hashing.of(colors), Hashing.of(keys));
          Team child = color < 0 ? null : teamOf(parent, signature, colors, keys);
          // Splitting alike in a loop gives another communicator over the same connections.
          int copy = rank.ledger().countSplit(signature);
          if (copy == 1) {
            if (rank.ledger().splits() > MAX_SPLITS) {
              throw new IllegalStateException(
                  "A rank can make %d different splits. Keep and reuse them."
                      .formatted(MAX_SPLITS));
            }
            Operation.Split split = new Operation.Split(parent, child);
            rank.participant().remember(split);
            operations.add(split);
          }
          return Optional.ofNullable(child).map(team -> new TeamCommunicator(rank, team, copy));
        });
  }

  private static Team teamOf(Team parent, long signature, long[] colors, long[] keys) {
    long color = colors[parent.rank()];
    List<Integer> inOrder =
        IntStream.range(0, parent.size())
            .filter(member -> colors[member] == color)
            .boxed()
            .sorted(Comparator.comparingLong(member -> keys[member]))
            .toList();
    return new Team(
        Hashing.add(signature, color),
        inOrder.stream().mapToInt(member -> parent.members()[member]).toArray(),
        inOrder.indexOf(parent.rank()));
  }
}
