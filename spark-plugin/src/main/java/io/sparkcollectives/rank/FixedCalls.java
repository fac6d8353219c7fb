package io.sparkcollectives.rank;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.group.Call;
import io.sparkcollectives.memory.NativeBuffer;
import io.sparkcollectives.transport.Hashing;
import io.sparkcollectives.transport.Operation;
import io.sparkcollectives.transport.Span;
import io.sparkcollectives.transport.Team;
import java.util.Arrays;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Plans the calls whose sizes every rank knows beforehand. */
final class FixedCalls {
  private static final int MAX_COUNTS_SHOWN = 8;

  private FixedCalls() {}

  static void allReduce(Draft draft, Buffer buffer, ReduceOp op) {
    Arguments.checkOp(op, buffer);
    draft.addCollective(
        callOf("allReduce", buffer, op, Call.ANY),
        new Operation.AllReduce(draft.team(), draft.loans().update(buffer), op));
  }

  static void broadcast(Draft draft, Buffer buffer, int root) {
    Team team = draft.team();
    Arguments.checkRank("root", root, team);
    Span data = team.rank() == root ? draft.loans().read(buffer) : draft.loans().write(buffer);
    draft.addCollective(
        callOf("broadcast", buffer, null, root), new Operation.Broadcast(team, data, root));
  }

  static void reduce(Draft draft, Buffer buffer, ReduceOp op, int root) {
    Team team = draft.team();
    Arguments.checkOp(op, buffer);
    Arguments.checkRank("root", root, team);
    Span data = team.rank() == root ? draft.loans().update(buffer) : draft.loans().read(buffer);
    draft.addCollective(
        callOf("reduce", buffer, op, root), new Operation.Reduce(team, data, op, root));
  }

  static Supplier<Buffer> reduceScatter(
      Draft draft, Buffer buffer, long @Nullable [] counts, ReduceOp op) {
    Team team = draft.team();
    Arguments.checkOp(op, buffer);
    long[] shares = Arguments.shares(counts, buffer, team);
    Span input = draft.loans().read(buffer);
    NativeBuffer result = draft.arena().allocate(buffer.type(), shares[team.rank()]);
    String shown =
        shares.length <= MAX_COUNTS_SHOWN
            ? Arrays.toString(shares)
            : "with hash " + Long.toHexString(Hashing.of(shares));
    draft.addCollective(
        callOf("reduceScatter", buffer, op, Call.ANY).with("counts " + shown),
        new Operation.ReduceScatter(team, input, Loans.spanOf(result), shares, op));
    return () -> result;
  }

  static void barrier(Draft draft) {
    // NCCL skips a call with no elements, so one travels, whatever its value.
    Span token = draft.loans().scratch(ElementType.INT32, 1);
    draft.addCollective(
        Call.named("barrier"), new Operation.AllReduce(draft.team(), token, ReduceOp.MAX));
  }

  static void send(Draft draft, Buffer buffer, int peer) {
    Arguments.checkRank("peer", peer, draft.team());
    draft.addSend(peer, draft.loans().read(buffer));
  }

  static void recv(Draft draft, Buffer buffer, int peer) {
    Arguments.checkRank("peer", peer, draft.team());
    draft.addReceive(peer, draft.loans().write(buffer));
  }

  static void sendRecv(Draft draft, Buffer send, int to, Buffer receive, int from) {
    Arguments.checkRank("to", to, draft.team());
    Arguments.checkRank("from", from, draft.team());
    Span outgoing = draft.loans().read(send);
    draft.addReceive(from, draft.loans().write(receive));
    draft.addSend(to, outgoing);
  }

  private static Call callOf(String name, Buffer buffer, @Nullable ReduceOp op, int root) {
    return new Call(name, buffer.type(), buffer.count(), op, root, "");
  }
}
