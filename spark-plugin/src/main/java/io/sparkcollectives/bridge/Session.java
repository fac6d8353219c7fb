package io.sparkcollectives.bridge;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import io.sparkcollectives.api.CollectiveMismatchException;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.group.RankLostException;
import io.sparkcollectives.rank.RankContext;
import io.sparkcollectives.rank.RankHandle;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** Carries out one worker's requests, on the rank's own thread. */
final class Session {
  private final Wire wire;
  private final RankContext rank;
  private final Handles handles = new Handles();
  private final Calls calls = new Calls(handles);
  private final ShardCalls shards;

  Session(Wire wire, RankContext rank, String timeZone) {
    this.wire = wire;
    this.rank = rank;
    this.shards = new ShardCalls(handles, timeZone);
  }

  /** Tells the worker the protocol, who it is, its shards, and the Arrow schema of its output. */
  void welcome(List<? extends Shard> inputs, byte[] outputSchema) {
    String protocol =
        Stream.of(Request.values(), Status.values(), ElementType.values(), ReduceOp.values())
            .flatMap(names -> Stream.of(names).map(Object::toString))
            .collect(joining(" "));
    wire.write(Message.reply(Status.OK, protocol.getBytes(UTF_8)));
    Communicator comm = rank.communicator();
    LongStream facts =
        Stream.of(
                LongStream.of(comm.device(), comm.attempt()),
                handles.offer(comm),
                inputs.stream().flatMapToLong(handles::offer))
            .flatMapToLong(words -> words);
    wire.write(Message.reply(Status.OK, outputSchema, facts.toArray()));
  }

  /**
   * Serves requests until the function, or the step that is running, emits or ends.
   *
   * @return the record batch that it emitted, or nothing if it returned. The latter is not answered
   *     yet.
   * @throws PythonRankException if it raised an exception
   */
  Optional<byte[]> serve() {
    while (true) {
      Message request = wire.read();
      Request kind = request.nextOf(Request.ALL);
      switch (kind) {
        case RETURN -> {
          return Optional.empty();
        }
        case RAISE -> throw new PythonRankException(rank.communicator().rank(), request.text());
        case EMIT -> {
          byte[] batch = handles.nextBuffer(request).toByteArray();
          wire.write(Message.ok());
          return Optional.of(batch);
        }
        default -> wire.write(answerOrExplain(kind, request));
      }
    }
  }

  /** Unmaps the worker's memory, and then lets it go. */
  void dismiss() {
    handles.dropAll(Segment.class);
    wire.write(Message.ok());
  }

  private Message answerOrExplain(Request kind, Message request) {
    try {
      return answer(kind, request);
    } catch (RankLostException e) {
      throw e;
    } catch (RuntimeException | OutOfMemoryError e) {
      boolean resultIsLost = e instanceof UncheckedIOException || e instanceof OutOfMemoryError;
      if (e instanceof CollectiveMismatchException || (kind == Request.WAIT && resultIsLost)) {
        // The worker takes results in order, so it could never get past this one.
        new RankHandle(rank.communicator()).fail(e);
      }
      return Message.failure(e);
    }
  }

  private Message answer(Request kind, Message request) {
    return switch (kind) {
      case RUN -> calls.run(request);
      case START -> calls.start(request);
      case WAIT -> calls.await(request);
      case IS_DONE -> calls.isDone(request);
      case SPLIT -> calls.split(request);
      case RECOVERIES -> Message.ok(rank.communicator().recoveries());
      case RECOVER -> calls.nextCommunicator(request).withRecovery(this::step);
      case MAP_HOST -> hold(Segment.onHost(rank.arena(), Path.of(request.text()), request.next()));
      case MAP_DEVICE -> hold(Segment.onDevice(rank.arena(), request.data(), request.next()));
      case FETCH -> fetch(request);
      case DROP -> drop(request);
      case SCHEMA -> shards.schema(request);
      case WIDTH -> shards.width(request);
      case COLUMN -> shards.column(request);
      case BATCHES -> shards.batches(request);
      case ARROW_BATCHES -> shards.arrowBatches(request);
      case NEXT -> shards.next(request);
      default -> calls.startForValue(kind, request);
    };
  }

  /** Has Python run its step once. The step's value stays there. */
  private Message step() {
    wire.write(Message.step());
    if (serve().isPresent()) {
      throw new IllegalStateException("A step of with_recovery cannot emit rows.");
    }
    return Message.ok();
  }

  private Message hold(Segment segment) {
    return Message.ok(handles.add(segment));
  }

  private Message fetch(Message request) {
    long value = request.next();
    try {
      handles.get(value, Value.class).copier().accept(handles.nextBuffer(request));
      return Message.ok();
    } finally {
      handles.drop(value);
    }
  }

  private Message drop(Message request) {
    while (request.hasNext()) {
      handles.drop(request.next());
    }
    return Message.ok();
  }
}
