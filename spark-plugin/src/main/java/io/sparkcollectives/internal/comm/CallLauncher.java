package io.sparkcollectives.internal.comm;

import io.sparkcollectives.api.AsyncCommunicator;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.Parts;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.api.Work;
import io.sparkcollectives.internal.common.Hashing;
import io.sparkcollectives.internal.common.RankGroup;
import io.sparkcollectives.internal.memory.NativeBuffer;
import io.sparkcollectives.internal.protocol.CallSignature;
import io.sparkcollectives.internal.protocol.SequenceId;
import io.sparkcollectives.internal.transport.Operation;
import io.sparkcollectives.internal.transport.Span;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Plans each call of a communicator and launches it, either to run to its end or only to start. */
final class CallLauncher implements AsyncCommunicator {
  private static final int MAX_COUNTS_SHOWN = 8;
  private static final String INTO_OUTPUT = "into an output";

  private final RankContextImpl rank;
  private final RankGroup group;
  private final int copy;
  private final Communicator communicator;
  private final Consumer<Transfer> launcher;

  CallLauncher(
      RankContextImpl rank,
      RankGroup group,
      int copy,
      Communicator communicator,
      Consumer<Transfer> launcher) {
    this.rank = rank;
    this.group = group;
    this.copy = copy;
    this.communicator = communicator;
    this.launcher = launcher;
  }

  /** Launches a call that cannot be part of a group. */
  <T extends @Nullable Object> Work<T> alone(
      String name, Function<TransferBuilder, Supplier<T>> plan) {
    return rank.guard()
        .call(
            () -> {
              rank.checkNoGroup(name);
              return launch(plan);
            });
  }

  /** Adds a call to the open group, or else launches it. */
  @SuppressWarnings("NullAway") // Void has no other value.
  private Work<Void> groupable(Consumer<TransferBuilder> plan) {
    return rank.guard()
        .call(
            () -> {
              TransferBuilder open = rank.openGroup();
              if (open == null) {
                return launch(
                    builder -> {
                      plan.accept(builder);
                      return () -> null;
                    });
              }
              if (!open.isFor(group, copy)) {
                throw new IllegalStateException(
                    "A group takes only the calls of the communicator on which it was opened.");
              }
              plan.accept(open);
              return new TransferWork<>(rank, open.transfer, () -> null);
            });
  }

  private <T extends @Nullable Object> Work<T> launch(Function<TransferBuilder, Supplier<T>> plan) {
    if (group.id() != RankGroup.WHOLE_GROUP && !rank.state().belongsTo(group)) {
      rank.checkAlive();
      throw new IllegalStateException(
          "This communicator was split off in a run of a withRecovery step that failed. Use the one"
              + " from the run that succeeded.");
    }
    TransferBuilder builder = new TransferBuilder(rank, group, copy);
    Supplier<T> result;
    try {
      result = plan.apply(builder);
      builder.build(SequenceId.ofCollectives(group.id()));
    } catch (RuntimeException | Error e) {
      builder.transfer.discarded = true;
      builder.transfer.release();
      throw e;
    }
    launcher.accept(builder.transfer);
    return new TransferWork<>(rank, builder.transfer, result);
  }

  @Override
  public Work<Void> allReduce(Buffer buffer, ReduceOp op) {
    ArgumentChecks.checkOp(op, buffer);
    return groupable(
        builder ->
            builder.addCollective(
                signature("allReduce", buffer, op, CallSignature.ANY),
                new Operation.AllReduce(group, builder.update(buffer), op)));
  }

  @Override
  public Work<Void> broadcast(Buffer buffer, int root) {
    ArgumentChecks.checkRank("root", root, group);
    return groupable(
        builder -> {
          Span data = group.rank() == root ? builder.read(buffer) : builder.write(buffer);
          builder.addCollective(
              signature("broadcast", buffer, null, root),
              new Operation.Broadcast(group, data, root));
        });
  }

  @Override
  public Work<Void> reduce(Buffer buffer, ReduceOp op, int root) {
    ArgumentChecks.checkOp(op, buffer);
    ArgumentChecks.checkRank("root", root, group);
    return groupable(
        builder -> {
          Span data = group.rank() == root ? builder.update(buffer) : builder.read(buffer);
          builder.addCollective(
              signature("reduce", buffer, op, root), new Operation.Reduce(group, data, op, root));
        });
  }

  @Override
  public Work<Void> allGather(Buffer input, Buffer output) {
    ArgumentChecks.checkOutput(input, output, input.count() * group.size());
    return groupable(
        builder ->
            builder.addCollective(
                signature("allGather", input, null, CallSignature.ANY).with(INTO_OUTPUT),
                new Operation.AllGather(
                    group, builder.read(input), builder.write(output), evenShares(output))));
  }

  @Override
  public Work<Void> reduceScatter(Buffer input, Buffer output, ReduceOp op) {
    ArgumentChecks.checkOp(op, input);
    ArgumentChecks.checkOutput(input, output, ArgumentChecks.equalShare(input, group));
    return groupable(
        builder ->
            builder.addCollective(
                signature("reduceScatter", input, op, CallSignature.ANY).with(INTO_OUTPUT),
                new Operation.ReduceScatter(
                    group, builder.read(input), builder.write(output), evenShares(input), op)));
  }

  @Override
  public Work<Void> allToAll(Buffer input, Buffer output) {
    ArgumentChecks.checkOutput(
        input, output, ArgumentChecks.equalShare(input, group) * group.size());
    return groupable(
        builder -> {
          builder.addCollective(
              signature("allToAll", input, null, CallSignature.ANY).with(INTO_OUTPUT),
              Operation.Exchange.allToAll(group, builder.read(input), builder.write(output)));
          builder.countExchange();
        });
  }

  private long[] evenShares(Buffer whole) {
    return Span.evenShares(whole.count(), group.size());
  }

  @Override
  public Work<Void> send(Buffer buffer, int peer) {
    ArgumentChecks.checkRank("peer", peer, group);
    return groupable(builder -> builder.addSend(peer, builder.read(buffer)));
  }

  @Override
  public Work<Void> recv(Buffer buffer, int peer) {
    ArgumentChecks.checkRank("peer", peer, group);
    return groupable(builder -> builder.addReceive(peer, builder.write(buffer)));
  }

  @Override
  public Work<Void> sendRecv(Buffer send, int to, Buffer receive, int from) {
    ArgumentChecks.checkRank("to", to, group);
    ArgumentChecks.checkRank("from", from, group);
    return groupable(
        builder -> {
          Span outgoing = builder.read(send);
          builder.addReceive(from, builder.write(receive));
          builder.addSend(to, outgoing);
        });
  }

  @Override
  public Work<Void> barrier() {
    return barrier("barrier");
  }

  Work<Void> barrier(String name) {
    // NCCL skips a call with no elements, so one travels, whatever its value.
    return groupable(
        builder ->
            builder.addCollective(
                CallSignature.named(name),
                new Operation.AllReduce(
                    group, builder.scratch(ElementType.INT32, 1), ReduceOp.MAX)));
  }

  @Override
  public Work<Void> group(Runnable calls) {
    return groupable(builder -> rank.inGroup(builder, calls));
  }

  @Override
  public Work<Parts> allGather(Buffer buffer) {
    return alone("allGather", builder -> VariableSizeCalls.allGather(builder, "allGather", buffer));
  }

  @Override
  public Work<Shard> allGather(Shard shard) {
    if (!(shard instanceof GatherableShard own)) {
      throw new IllegalArgumentException("allGather takes only a shard that this rank was given.");
    }
    return rank.guard().call(() -> own.startAllGather(communicator));
  }

  @Override
  public Work<Parts> gather(Buffer buffer, int root) {
    return alone("gather", builder -> VariableSizeCalls.gather(builder, buffer, root));
  }

  @Override
  public Work<Buffer> scatter(@Nullable Buffer buffer, long @Nullable [] counts, int root) {
    return alone("scatter", builder -> VariableSizeCalls.scatter(builder, buffer, counts, root));
  }

  @Override
  public Work<Buffer> reduceScatter(Buffer buffer, long @Nullable [] counts, ReduceOp op) {
    ArgumentChecks.checkOp(op, buffer);
    long[] shares = ArgumentChecks.shares(counts, buffer, group);
    String shown =
        shares.length <= MAX_COUNTS_SHOWN
            ? Arrays.toString(shares)
            : "with hash " + Long.toHexString(Hashing.of(shares));
    return alone(
        "reduceScatter",
        builder -> {
          Span input = builder.read(buffer);
          NativeBuffer result = rank.arena().allocate(buffer.type(), shares[group.rank()]);
          builder.addCollective(
              signature("reduceScatter", buffer, op, CallSignature.ANY).with("counts " + shown),
              new Operation.ReduceScatter(group, input, Span.of(result), shares, op));
          return () -> result;
        });
  }

  private static CallSignature signature(
      String name, Buffer buffer, @Nullable ReduceOp op, int root) {
    return new CallSignature(name, buffer.type(), buffer.count(), op, root, "");
  }

  @Override
  public Work<Parts> allToAll(Buffer buffer, long @Nullable [] counts) {
    return alone("allToAll", builder -> VariableSizeCalls.allToAll(builder, buffer, counts));
  }

  @Override
  public <T extends @Nullable Object> Work<T> broadcastObject(@Nullable T value, int root) {
    return alone(
        "broadcastObject",
        builder -> VariableSizeCalls.broadcastObject(builder, rank.codec(), value, root));
  }

  @Override
  public <T extends @Nullable Object> Work<List<T>> allGatherObject(T value) {
    return alone(
        "allGatherObject",
        builder -> VariableSizeCalls.allGatherObject(builder, rank.codec(), value));
  }
}
