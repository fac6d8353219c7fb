package io.sparkcollectives.internal.checkpoint;

import io.sparkcollectives.api.RankLostException;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.common.Formatting;
import io.sparkcollectives.internal.protocol.GroupId;
import io.sparkcollectives.internal.protocol.GroupSpec;
import io.sparkcollectives.internal.rpc.DriverService;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** A rank's waits for the driver and for block managers, which end when its group fails. */
record RankWaits(RankContext rank, GroupSpec spec, DriverService<CheckpointIndex> index) {
  /** Beside {@code stallTimeout}, for the driver's file system and for a lease to expire. */
  private static final Duration DRIVER_WAIT = Duration.ofMinutes(2);

  private static final long POLL_MILLIS = 10;

  /** The driver's refusals are thrown as they are. Its other errors are retried. */
  <R> R ask(CheckpointIndex.Request<R> request) {
    GroupId group = spec.id();
    try {
      return await(index.call(service -> service.serve(group, request)), DRIVER_WAIT);
    } catch (IOException e) {
      if (e.getCause() instanceof IllegalStateException refusal) {
        throw refusal;
      }
      throw lost("The driver cannot record a checkpoint", e);
    }
  }

  <R> R await(Future<R> result, Duration extra) throws IOException {
    long limit = spec.failureConfig().stallTimeout().plus(extra).toNanos();
    for (long began = System.nanoTime(); System.nanoTime() - began < limit; rank.checkAlive()) {
      try {
        return result.get(POLL_MILLIS, TimeUnit.MILLISECONDS);
      } catch (TimeoutException e) {
        // The group may have failed meanwhile.
      } catch (ExecutionException e) {
        throw new IOException(String.valueOf(e.getCause()), e.getCause());
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw lost("Its thread was interrupted", e);
      }
    }
    throw new IOException("no answer in " + Formatting.duration(limit));
  }

  static RankLostException lost(String what, Exception cause) {
    return new RankLostException(what + ": " + cause.getMessage(), cause);
  }
}
