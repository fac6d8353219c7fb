package io.sparkcollectives.internal.torch;

import io.sparkcollectives.api.RankLostException;
import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.internal.common.PauseAwareClock;
import io.sparkcollectives.internal.python.WorkerConnection;
import io.sparkcollectives.internal.python.WorkerMessage;
import io.sparkcollectives.internal.session.RankSession;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.LongConsumer;

/** Answers the agent, which calls every 100 ms unless its process is frozen or has lost the GIL. */
final class AgentServer implements Runnable {
  /** Python's {@code _torch/agent.py} has the same list. */
  private enum AgentRequest {
    /** No request will come until torch has been imported. */
    IMPORTING,
    ALIVE,
    /** The same, while a call of Gloo's is unfinished. */
    WAITING,
    REPORT,
    /** A report that was made after the agent had heard of the halt. */
    LAST_REPORT,
    /** torch's flight recorder cannot be read. */
    UNWATCHED,
    /** The training has ended in an error of torch's transport. */
    BROKEN
  }

  private static final List<AgentRequest> REQUESTS = List.of(AgentRequest.values());
  private static final long SILENT_NANOS = TimeUnit.SECONDS.toNanos(1);

  private final WorkerConnection connection;
  private final RankSession session;
  private final PauseAwareClock clock;
  private final TorchDataPlane plane;
  private final LongConsumer onStalled;
  private long heardAt;
  private boolean mustAnswer;

  /** {@code onStalled} is told for how long the agent has been silent, once that is too long. */
  AgentServer(
      WorkerConnection connection,
      RankSession session,
      TorchDataPlane plane,
      LongConsumer onStalled) {
    this.connection = connection;
    this.session = session;
    this.clock = session.clock();
    this.plane = plane;
    this.onStalled = onStalled;
    this.heardAt = clock.now();
  }

  @Override
  public void run() {
    // An agent whose connection closes kills its process.
    try (connection) {
      while (true) {
        serve(connection.read(this::checkSilence));
        connection.write(WorkerMessage.ok(plane.needsLastReport() ? 1 : 0, plane.isIdle() ? 1 : 0));
      }
    } catch (RankLostException e) {
      // The launcher tells how the process ended.
    } catch (IOException | RuntimeException | Error e) {
      session.fail(e);
    } finally {
      plane.onAgentGone();
    }
  }

  private void serve(WorkerMessage message) {
    AgentRequest request = message.nextOf(REQUESTS);
    long now = clock.now();
    switch (request) {
      case IMPORTING, ALIVE -> {}
      case UNWATCHED -> plane.loseTrack();
      case WAITING -> session.state().countWait(now - heardAt);
      case REPORT, LAST_REPORT ->
          plane.accept(AgentReport.parse(message.data()), request == AgentRequest.LAST_REPORT);
      case BROKEN ->
          session.state().onTransportError(plane, new TransportException(message.text()));
    }
    heardAt = now;
    mustAnswer = request != AgentRequest.IMPORTING;
    plane.setSilent(false);
  }

  private void checkSilence() {
    long silence = clock.now() - heardAt;
    plane.setSilent(silence > SILENT_NANOS);
    if (mustAnswer && silence > session.state().spec().failureConfig().stallTimeout().toNanos()) {
      mustAnswer = false;
      onStalled.accept(silence);
    }
  }
}
