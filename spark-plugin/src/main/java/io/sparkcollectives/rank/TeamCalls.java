package io.sparkcollectives.rank;

import io.sparkcollectives.api.AsyncCommunicator;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.Parts;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.api.Work;
import io.sparkcollectives.group.Transfer;
import io.sparkcollectives.transport.Team;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Plans each call of a team and launches it, either to run to its end or only to start. */
final class TeamCalls implements AsyncCommunicator {
  private final Rank rank;
  private final Team team;
  private final int copy;
  private final Communicator communicator;
  private final Consumer<Transfer> launcher;

  TeamCalls(
      Rank rank, Team team, int copy, Communicator communicator, Consumer<Transfer> launcher) {
    this.rank = rank;
    this.team = team;
    this.copy = copy;
    this.communicator = communicator;
    this.launcher = launcher;
  }

  /** Launches a call that cannot be part of a group. */
  <T extends @Nullable Object> Work<T> alone(String name, Function<Draft, Supplier<T>> plan) {
    return rank.guard()
        .call(
            () -> {
              rank.checkNoGroup(name);
              return launch(plan);
            });
  }

  /** Adds a call to the open group, or else launches it. */
  @SuppressWarnings("NullAway") // Void has no other value.
  private Work<Void> groupable(Consumer<Draft> plan) {
    return rank.guard()
        .call(
            () -> {
              Draft group = rank.openGroup();
              if (group == null) {
                return launch(
                    draft -> {
                      plan.accept(draft);
                      return () -> null;
                    });
              }
              if (!group.isFor(team, copy)) {
                throw new IllegalStateException(
                    "A group takes only the calls of the communicator on which it was opened.");
              }
              plan.accept(group);
              return new TransferWork<>(rank, group.transfer(), () -> null);
            });
  }

  private <T extends @Nullable Object> Work<T> launch(Function<Draft, Supplier<T>> plan) {
    if (team.id() != Team.WHOLE_GROUP && !rank.participant().belongsTo(team)) {
      rank.checkAlive();
      throw new IllegalStateException(
          "This communicator was split off in a run of a withRecovery step that failed. Use the one"
              + " from the run that succeeded.");
    }
    Draft draft = new Draft(rank, team, copy);
    Supplier<T> result;
    try {
      result = plan.apply(draft);
      draft.seal();
    } catch (RuntimeException | Error e) {
      draft.transfer().discard();
      throw e;
    }
    launcher.accept(draft.transfer());
    return new TransferWork<>(rank, draft.transfer(), result);
  }

  @Override
  public Work<Void> allReduce(Buffer buffer, ReduceOp op) {
    return groupable(draft -> FixedCalls.allReduce(draft, buffer, op));
  }

  @Override
  public Work<Void> broadcast(Buffer buffer, int root) {
    return groupable(draft -> FixedCalls.broadcast(draft, buffer, root));
  }

  @Override
  public Work<Void> reduce(Buffer buffer, ReduceOp op, int root) {
    return groupable(draft -> FixedCalls.reduce(draft, buffer, op, root));
  }

  @Override
  public Work<Void> send(Buffer buffer, int peer) {
    return groupable(draft -> FixedCalls.send(draft, buffer, peer));
  }

  @Override
  public Work<Void> recv(Buffer buffer, int peer) {
    return groupable(draft -> FixedCalls.recv(draft, buffer, peer));
  }

  @Override
  public Work<Void> sendRecv(Buffer send, int to, Buffer receive, int from) {
    return groupable(draft -> FixedCalls.sendRecv(draft, send, to, receive, from));
  }

  @Override
  public Work<Void> barrier() {
    return groupable(FixedCalls::barrier);
  }

  @Override
  public Work<Void> group(Runnable calls) {
    return groupable(draft -> rank.inGroup(draft, calls));
  }

  @Override
  public Work<Parts> allGather(Buffer buffer) {
    return alone("allGather", draft -> SizedCalls.allGather(draft, "allGather", buffer));
  }

  @Override
  public Work<Shard> allGather(Shard shard) {
    if (!(shard instanceof RankShard own)) {
      throw new IllegalArgumentException("allGather takes only a shard that this rank was given.");
    }
    return rank.guard().call(() -> own.startAllGather(communicator));
  }

  @Override
  public Work<Parts> gather(Buffer buffer, int root) {
    return alone("gather", draft -> SizedCalls.gather(draft, buffer, root));
  }

  @Override
  public Work<Buffer> scatter(@Nullable Buffer buffer, long @Nullable [] counts, int root) {
    return alone("scatter", draft -> SizedCalls.scatter(draft, buffer, counts, root));
  }

  @Override
  public Work<Buffer> reduceScatter(Buffer buffer, long @Nullable [] counts, ReduceOp op) {
    return alone("reduceScatter", draft -> FixedCalls.reduceScatter(draft, buffer, counts, op));
  }

  @Override
  public Work<Parts> allToAll(Buffer buffer, long @Nullable [] counts) {
    return alone("allToAll", draft -> SizedCalls.allToAll(draft, buffer, counts));
  }

  @Override
  public <T extends @Nullable Object> Work<T> broadcastObject(@Nullable T value, int root) {
    return alone(
        "broadcastObject", draft -> ObjectCalls.broadcast(draft, rank.codec(), value, root));
  }

  @Override
  public <T extends @Nullable Object> Work<List<T>> allGatherObject(T value) {
    return alone("allGatherObject", draft -> ObjectCalls.allGather(draft, rank.codec(), value));
  }
}
