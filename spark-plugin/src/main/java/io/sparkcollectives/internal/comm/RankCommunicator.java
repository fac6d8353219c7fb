package io.sparkcollectives.internal.comm;

import io.sparkcollectives.api.AsyncCommunicator;
import io.sparkcollectives.api.Backend;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.Parts;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.api.Work;
import io.sparkcollectives.internal.common.RankGroup;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;

/** The communicator of the whole group, or of a split. */
@SuppressWarnings("CheckReturnValue")
final class RankCommunicator implements Communicator {
  private final RankContextImpl rank;
  private final RankGroup group;
  private final CallLauncher blocking;
  private final CallLauncher async;

  /** Takes which of the communicators over this group it is, from 1. */
  RankCommunicator(RankContextImpl rank, RankGroup group, int copy) {
    this.rank = rank;
    this.group = group;
    this.blocking = new CallLauncher(rank, group, copy, this, rank.runner()::run);
    this.async = new CallLauncher(rank, group, copy, this, rank.runner()::start);
  }

  RankContextImpl owner() {
    return rank;
  }

  @Override
  public int rank() {
    return group.rank();
  }

  @Override
  public int size() {
    return group.size();
  }

  @Override
  public int localRank() {
    String host = rank.hostOf(group.members()[group.rank()]);
    return (int)
        Arrays.stream(group.members(), 0, group.rank())
            .filter(member -> rank.hostOf(member).equals(host))
            .count();
  }

  @Override
  public int device() {
    return rank.arena().device().ordinal();
  }

  @Override
  public int attempt() {
    return rank.state().spec().id().attempt();
  }

  @Override
  public int recoveries() {
    return rank.state().epoch();
  }

  @Override
  public void report(long step, Map<String, Double> values) {
    rank.state().reports().add(step, values);
  }

  @Override
  public Backend backend() {
    return rank.arena().device().isHost() ? Backend.CPU : Backend.NCCL;
  }

  @Override
  public Buffer allocate(ElementType type, long count) {
    return rank.arena().allocateZeroed(type, count);
  }

  @Override
  public long stream() {
    return rank.arena().device().stream();
  }

  @Override
  public void allReduce(Buffer buffer, ReduceOp op) {
    blocking.allReduce(buffer, op);
  }

  @Override
  public void broadcast(Buffer buffer, int root) {
    blocking.broadcast(buffer, root);
  }

  @Override
  public void reduce(Buffer buffer, ReduceOp op, int root) {
    blocking.reduce(buffer, op, root);
  }

  @Override
  public Parts allGather(Buffer buffer) {
    return blocking.allGather(buffer).await();
  }

  @Override
  public void allGather(Buffer input, Buffer output) {
    blocking.allGather(input, output);
  }

  @Override
  public Shard allGather(Shard shard) {
    return blocking.allGather(shard).await();
  }

  @Override
  public Parts gather(Buffer buffer, int root) {
    return blocking.gather(buffer, root).await();
  }

  @Override
  public Buffer scatter(@Nullable Buffer buffer, long @Nullable [] counts, int root) {
    return blocking.scatter(buffer, counts, root).await();
  }

  @Override
  public Buffer reduceScatter(Buffer buffer, long @Nullable [] counts, ReduceOp op) {
    return blocking.reduceScatter(buffer, counts, op).await();
  }

  @Override
  public void reduceScatter(Buffer input, Buffer output, ReduceOp op) {
    blocking.reduceScatter(input, output, op);
  }

  @Override
  public void allToAll(Buffer input, Buffer output) {
    blocking.allToAll(input, output);
  }

  @Override
  public Parts allToAll(Buffer buffer, long @Nullable [] counts) {
    return blocking.allToAll(buffer, counts).await();
  }

  @Override
  public void send(Buffer buffer, int peer) {
    blocking.send(buffer, peer);
  }

  @Override
  public void recv(Buffer buffer, int peer) {
    blocking.recv(buffer, peer);
  }

  @Override
  public void sendRecv(Buffer send, int to, Buffer receive, int from) {
    blocking.sendRecv(send, to, receive, from);
  }

  @Override
  public void barrier() {
    blocking.barrier();
  }

  @Override
  public <T extends @Nullable Object> T broadcastObject(@Nullable T value, int root) {
    return blocking.<T>broadcastObject(value, root).await();
  }

  @Override
  public <T extends @Nullable Object> List<T> allGatherObject(T value) {
    return blocking.allGatherObject(value).await();
  }

  @Override
  public void group(Runnable calls) {
    blocking.group(calls);
  }

  @Override
  public @Nullable Communicator split(int color, int key) {
    return blocking
        .alone("split", builder -> CommunicatorSplitter.plan(rank, builder, color, key))
        .await()
        .orElse(null);
  }

  @Override
  public AsyncCommunicator async() {
    return async;
  }

  @Override
  public <T> T withRecovery(Callable<T> step) {
    if (group.id() != RankGroup.WHOLE_GROUP) {
      throw new IllegalStateException(
          "Call withRecovery on the root communicator. Its step may use any split.");
    }
    return rank.withRecovery(step);
  }

  @Override
  public void checkpoint(@Nullable Object state) {
    rank.checkpointer().save(this, state);
  }

  /** Is a call by that name, for a mismatch to show. */
  Work<Void> meetAtCheckpoint() {
    return blocking.barrier("checkpoint");
  }

  @Override
  public <T> Optional<T> restore() {
    return rank.checkpointer().restore(this);
  }
}
