package io.sparkcollectives.rank;

import io.sparkcollectives.api.AsyncCommunicator;
import io.sparkcollectives.api.Backend;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.Parts;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.transport.Team;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;

/** The communicator of the whole group, or of a split. */
@SuppressWarnings("CheckReturnValue")
final class TeamCommunicator implements Communicator {
  private final Rank rank;
  private final Team team;
  private final TeamCalls blocking;
  private final TeamCalls async;

  /** Takes which of the communicators over this team it is, from 1. */
  TeamCommunicator(Rank rank, Team team, int copy) {
    this.rank = rank;
    this.team = team;
    this.blocking = new TeamCalls(rank, team, copy, this, rank.participant()::run);
    this.async = new TeamCalls(rank, team, copy, this, rank.participant()::start);
  }

  Rank owner() {
    return rank;
  }

  @Override
  public int rank() {
    return team.rank();
  }

  @Override
  public int size() {
    return team.size();
  }

  @Override
  public int localRank() {
    String host = rank.hostOf(team.members()[team.rank()]);
    return (int)
        Arrays.stream(team.members(), 0, team.rank())
            .filter(member -> rank.hostOf(member).equals(host))
            .count();
  }

  @Override
  public int device() {
    return rank.arena().device().ordinal();
  }

  @Override
  public int attempt() {
    return rank.participant().charter().id().attempt();
  }

  @Override
  public int recoveries() {
    return rank.participant().recoveries();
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
        .alone("split", draft -> Splits.plan(rank, draft, color, key))
        .await()
        .orElse(null);
  }

  @Override
  public AsyncCommunicator async() {
    return async;
  }

  @Override
  public <T> T withRecovery(Callable<T> step) {
    if (team.id() != Team.WHOLE_GROUP) {
      throw new IllegalStateException(
          "Call withRecovery on the root communicator. Its step may use any split.");
    }
    return rank.withRecovery(step);
  }
}
