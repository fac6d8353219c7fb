package io.sparkcollectives.internal.python;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import io.sparkcollectives.api.CollectiveMismatchException;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.PythonRankException;
import io.sparkcollectives.api.RankLostException;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.internal.comm.RankContext;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** Carries out one worker's requests, on the rank's own thread. */
public final class RequestDispatcher {
  private final WorkerConnection connection;
  private final RankContext rank;
  private final HandleTable handles = new HandleTable();
  private final CommunicatorRequests calls = new CommunicatorRequests(handles);
  private final ShardRequests shards = new ShardRequests(handles);
  private final TimeZoneRequests timeZones;
  private final CheckpointRequests checkpoints;

  public RequestDispatcher(WorkerConnection connection, RankContext rank, String timeZone) {
    this.connection = connection;
    this.rank = rank;
    this.checkpoints = new CheckpointRequests(rank.checkpointer());
    this.timeZones = new TimeZoneRequests(timeZone);
  }

  /** Answers the first request on any connection, so that Python can check the jar's version. */
  public static void sendProtocol(WorkerConnection connection) {
    String protocol =
        Stream.of(
                RequestType.values(), ReplyStatus.values(), ElementType.values(), ReduceOp.values())
            .flatMap(names -> Stream.of(names).map(Object::toString))
            .collect(joining(" "));
    connection.write(WorkerMessage.ok(protocol.getBytes(UTF_8)));
  }

  /** Tells the worker the protocol, who it is, its shards, and the Arrow schema of its output. */
  public void sendHandshake(List<? extends Shard> inputs, byte[] outputSchema) {
    sendProtocol(connection);
    Communicator comm = rank.communicator();
    LongStream facts =
        Stream.of(
                comm.device() < 0 ? LongStream.of(0, 0) : GpuUuids.of(comm.device()),
                LongStream.of(comm.attempt()),
                handles.offer(comm),
                inputs.stream().flatMapToLong(handles::offer))
            .flatMapToLong(words -> words);
    connection.write(WorkerMessage.reply(ReplyStatus.OK, outputSchema, facts.toArray()));
  }

  /**
   * Serves requests until the function, or the step that is running, emits or ends.
   *
   * @return the record batch that it emitted, or nothing if it returned. The latter is not answered
   *     yet.
   * @throws PythonRankException if it raised an exception
   */
  public Optional<byte[]> serve() {
    while (true) {
      WorkerMessage request = connection.read();
      RequestType kind = request.nextOf(RequestType.ALL);
      switch (kind) {
        case RETURN -> {
          return Optional.empty();
        }
        case RAISE -> throw new PythonRankException(rank.communicator().rank(), request.text());
        case EMIT -> {
          byte[] batch = handles.nextBuffer(request).toByteArray();
          connection.write(WorkerMessage.ok());
          return Optional.of(batch);
        }
        default -> connection.write(answerOrExplain(kind, request));
      }
    }
  }

  /** Unmaps the worker's memory, and then lets it go. */
  public void release() {
    handles.dropAll(SharedSegment.class);
    connection.write(WorkerMessage.ok());
  }

  private WorkerMessage answerOrExplain(RequestType kind, WorkerMessage request) {
    try {
      return answer(kind, request);
    } catch (RankLostException e) {
      throw e;
    } catch (RuntimeException | OutOfMemoryError e) {
      boolean resultIsLost = e instanceof UncheckedIOException || e instanceof OutOfMemoryError;
      if (e instanceof CollectiveMismatchException || (kind == RequestType.WAIT && resultIsLost)) {
        // The worker takes results in order, so it could never get past this one.
        rank.fail(e);
      }
      return WorkerMessage.failure(e);
    }
  }

  private WorkerMessage answer(RequestType kind, WorkerMessage request) {
    return switch (kind) {
      case RUN -> calls.run(request);
      case START -> calls.start(request);
      case WAIT -> calls.await(request);
      case IS_DONE -> calls.isDone(request);
      case SPLIT -> calls.split(request);
      case RECOVERIES -> WorkerMessage.ok(rank.communicator().recoveries());
      case REPORT -> report(request);
      case MISMATCH -> throw new CollectiveMismatchException(request.text());
      case RECOVER -> calls.nextCommunicator(request).withRecovery(this::step);
      case CHECKPOINT_BEGIN -> checkpoints.begin(calls.beginCall(request));
      case CHECKPOINT_WRITE -> checkpoints.write(request);
      case CHECKPOINT_COMMIT -> checkpoints.commit();
      case RESTORE_OPEN -> checkpoints.open(calls.nextCommunicator(request));
      case RESTORE_READ -> checkpoints.read();
      case MAP_HOST ->
          hold(SharedSegment.onHost(rank.arena(), Path.of(request.text()), request.next()));
      case MAP_DEVICE -> hold(SharedSegment.onDevice(rank.arena(), request.data(), request.next()));
      case FETCH -> fetch(request);
      case DROP -> drop(request);
      case SCHEMA -> shards.schema(request);
      case WIDTH -> shards.width(request);
      case COLUMN -> shards.column(request);
      case SPARSE_COLUMN -> shards.sparseColumn(request);
      case BATCHES -> shards.batches(request);
      case ARROW_BATCHES -> shards.arrowBatches(request);
      case NEXT -> shards.next(request);
      case TIME_ZONE -> timeZones.name();
      case TO_INSTANTS -> timeZones.toInstants(request);
      case TO_LOCAL_TIMES -> timeZones.toLocalTimes(request);
      default -> calls.startForValue(kind, request);
    };
  }

  /** Has Python run its step once. The step's value stays there. */
  private WorkerMessage step() {
    connection.write(WorkerMessage.step());
    if (serve().isPresent()) {
      throw new IllegalStateException("A step of with_recovery cannot emit rows.");
    }
    return WorkerMessage.ok();
  }

  /**
   * After the step come a name's length and a value's bits for each value. The text is all names.
   */
  private WorkerMessage report(WorkerMessage request) {
    long step = request.next();
    Map<String, Double> values = new HashMap<>();
    for (int at = 0; request.hasNext(); ) {
      int length = request.nextInt();
      values.put(
          new String(request.data(), at, length, UTF_8), Double.longBitsToDouble(request.next()));
      at += length;
    }
    rank.communicator().report(step, values);
    return WorkerMessage.ok();
  }

  private WorkerMessage hold(SharedSegment segment) {
    return WorkerMessage.ok(handles.add(segment));
  }

  private WorkerMessage fetch(WorkerMessage request) {
    long value = request.next();
    try {
      handles.get(value, PendingResult.class).copier().accept(handles.nextBuffer(request));
      return WorkerMessage.ok();
    } finally {
      handles.drop(value);
    }
  }

  private WorkerMessage drop(WorkerMessage request) {
    while (request.hasNext()) {
      handles.drop(request.next());
    }
    return WorkerMessage.ok();
  }
}
