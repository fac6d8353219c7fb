package io.sparkcollectives.internal.python;

import io.sparkcollectives.api.AsyncCommunicator;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.Parts;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.api.Work;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.protocol.CallSite;
import java.util.List;
import java.util.function.Function;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** Makes the communicator's calls that Python asks for. */
final class CommunicatorRequests {
  private static final List<ReduceOp> OPS = List.of(ReduceOp.values());

  /** A call that has started, and the way to tell Python its result. */
  private record Started<T extends @Nullable Object>(Work<T> work, Function<T, LongStream> offer) {
    LongStream await() {
      return offer.apply(work.await());
    }
  }

  private final HandleTable handles;

  CommunicatorRequests(HandleTable handles) {
    this.handles = handles;
  }

  /** Runs one in-place call, or a group of them. */
  WorkerMessage run(WorkerMessage request) {
    Communicator comm = beginCall(request);
    if (request.next() == 1) {
      inPlace(comm, request);
    } else {
      comm.group(() -> allInPlace(comm, request));
    }
    return WorkerMessage.ok();
  }

  /** Starts in-place calls. A group of one is the same to other ranks as the call alone. */
  WorkerMessage start(WorkerMessage request) {
    Communicator comm = beginCall(request);
    return started(
        comm.async().group(() -> allInPlace(comm, request)), unused -> LongStream.empty());
  }

  private void allInPlace(Communicator comm, WorkerMessage request) {
    while (request.hasNext()) {
      inPlace(comm, request);
    }
  }

  private void inPlace(Communicator comm, WorkerMessage in) {
    RequestType call = in.nextOf(RequestType.ALL);
    switch (call) {
      case ALL_REDUCE -> comm.allReduce(buffer(in), in.nextOf(OPS));
      case BROADCAST -> comm.broadcast(buffer(in), in.nextInt());
      case REDUCE -> comm.reduce(buffer(in), in.nextOf(OPS), in.nextInt());
      case SEND -> comm.send(buffer(in), in.nextInt());
      case RECV -> comm.recv(buffer(in), in.nextInt());
      case SEND_RECV -> comm.sendRecv(buffer(in), in.nextInt(), buffer(in), in.nextInt());
      case BARRIER -> comm.barrier();
      case ALL_GATHER_INTO -> comm.allGather(buffer(in), buffer(in));
      case REDUCE_SCATTER_INTO -> comm.reduceScatter(buffer(in), buffer(in), in.nextOf(OPS));
      case ALL_TO_ALL_INTO -> comm.allToAll(buffer(in), buffer(in));
      default -> throw new IllegalArgumentException(call + " does not work in place.");
    }
  }

  /** Starts a call that returns a value. */
  WorkerMessage startForValue(RequestType call, WorkerMessage in) {
    AsyncCommunicator comm = beginCall(in).async();
    return switch (call) {
      case ALL_GATHER -> started(comm.allGather(buffer(in)), this::offerParts);
      case GATHER -> started(comm.gather(buffer(in), in.nextInt()), this::offerParts);
      case ALL_TO_ALL -> started(comm.allToAll(buffer(in), in.nextCounts()), this::offerParts);
      case SCATTER ->
          started(
              comm.scatter(handles.nextBufferOrNull(in), in.nextCounts(), in.nextInt()),
              this::offerBuffer);
      case REDUCE_SCATTER ->
          started(
              comm.reduceScatter(buffer(in), in.nextCounts(), in.nextOf(OPS)), this::offerBuffer);
      case BROADCAST_OBJECT ->
          started(comm.broadcastObject(buffer(in).toByteArray(), in.nextInt()), this::offerBytes);
      case ALL_GATHER_OBJECT ->
          started(
              comm.allGatherObject(buffer(in).toByteArray()),
              all -> all.stream().flatMapToLong(this::offerBytes));
      case ALL_GATHER_SHARD ->
          started(comm.allGather(handles.get(in.next(), Shard.class)), handles::offer);
      default -> throw new IllegalArgumentException(call + " is not a request by itself.");
    };
  }

  WorkerMessage await(WorkerMessage request) {
    long work = request.next();
    long[] result = handles.get(work, Started.class).await().toArray();
    handles.drop(work);
    return WorkerMessage.ok(result);
  }

  WorkerMessage isDone(WorkerMessage request) {
    return WorkerMessage.ok(handles.get(request.next(), Started.class).work().isDone() ? 1 : 0);
  }

  WorkerMessage split(WorkerMessage request) {
    Communicator child = beginCall(request).split(request.nextInt(), request.nextInt());
    return child == null ? WorkerMessage.ok() : WorkerMessage.ok(handles.offer(child).toArray());
  }

  /** Returns the communicator that is called. The request's data is where, in three fields. */
  Communicator beginCall(WorkerMessage request) {
    Communicator comm = nextCommunicator(request);
    String[] site = request.text().split(" ", 3);
    RankContext.of(comm).setCallSite(new CallSite(site[1], site[2], site[0].equals("helper")));
    return comm;
  }

  Communicator nextCommunicator(WorkerMessage request) {
    return handles.get(request.next(), Communicator.class);
  }

  private Buffer buffer(WorkerMessage request) {
    return handles.nextBuffer(request);
  }

  private <T extends @Nullable Object> WorkerMessage started(
      Work<T> work, Function<T, LongStream> offer) {
    return WorkerMessage.ok(handles.add(new Started<>(work, offer)));
  }

  private LongStream offerBuffer(Buffer buffer) {
    return handles.offer(PendingResult.of(buffer));
  }

  private LongStream offerBytes(byte[] bytes) {
    return handles.offer(PendingResult.of(bytes));
  }

  private LongStream offerParts(Parts parts) {
    return LongStream.concat(handles.offer(PendingResult.of(parts)), LongStream.of(parts.counts()));
  }
}
