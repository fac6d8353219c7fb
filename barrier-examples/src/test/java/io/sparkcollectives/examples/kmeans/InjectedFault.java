package io.sparkcollectives.examples.kmeans;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.testing.FaultInjection;
import io.sparkcollectives.testing.MarkerFiles;
import java.io.Serializable;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.util.OptionalLong;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;

/**
 * One fault in one round or checkpoint of k-means, and the times at which each rank met its
 * effects.
 */
record InjectedFault(FaultType kind, int rank, int round, boolean inCheckpoint, MarkerFiles markers)
    implements Serializable {
  enum FaultType {
    EXCEPTION,
    MISMATCH,
    LINK_ERROR,
    SILENT_LINK,
    KILLED_EXECUTOR,
    PAUSED_EXECUTOR;

    boolean failsTheJob() {
      return this == EXCEPTION || this == MISMATCH;
    }

    boolean losesAnExecutor() {
      return this == KILLED_EXECUTOR || this == PAUSED_EXECUTOR;
    }
  }

  /** Returns a communicator that behaves as the real one does, but for the fault. */
  Communicator around(Communicator comm) {
    markers.set("began-" + comm.rank(), "");
    int[] rounds = {0};
    int[] checkpoints = {0};
    InvocationHandler handler =
        (proxy, method, arguments) -> {
          try {
            if (method.getName().equals(inCheckpoint ? "checkpoint" : "allReduce")
                && rounds[0]++ == round
                && comm.rank() == rank
                && !markers.has("struck")) {
              note("struck");
              strikeNowOrDuring(comm, arguments);
            }
            Object result = method.invoke(comm, arguments);
            if (method.getName().equals("withRecovery") && comm.attempt() + comm.recoveries() > 0) {
              note("resumed-" + comm.rank());
            }
            if (method.getName().equals("checkpoint") && comm.attempt() == 0) {
              markers.set("checkpoints-" + comm.rank(), ++checkpoints[0]);
            }
            return result;
          } catch (InvocationTargetException | RuntimeException e) {
            note("stopped-" + comm.rank());
            throw e instanceof InvocationTargetException ? e.getCause() : e;
          }
        };
    return (Communicator)
        Proxy.newProxyInstance(
            getClass().getClassLoader(), new Class<?>[] {Communicator.class}, handler);
  }

  private void strikeNowOrDuring(Communicator comm, Object[] arguments) {
    if (inCheckpoint && kind.losesAnExecutor()) {
      // At any point of it: a checkpoint takes about this long.
      CompletableFuture.delayedExecutor(7L * round + rank, TimeUnit.MILLISECONDS)
          .execute(() -> strike(comm, arguments));
    } else {
      strike(comm, arguments);
    }
  }

  private void strike(Communicator comm, Object[] arguments) {
    long pid = ProcessHandle.current().pid();
    switch (kind) {
      case EXCEPTION -> throw new IllegalStateException("an injected exception");
      case MISMATCH -> {
        if (inCheckpoint) {
          comm.barrier();
        } else {
          arguments[0] = ((Buffer) arguments[0]).slice(0, 5);
        }
      }
      case LINK_ERROR -> FaultInjection.failNextCall(comm);
      case SILENT_LINK -> FaultInjection.swallowCalls(comm);
      case KILLED_EXECUTOR -> FaultInjection.signal("KILL", pid);
      case PAUSED_EXECUTOR -> {
        markers.set("paused", pid);
        FaultInjection.signal("STOP", pid);
      }
    }
  }

  private void note(String event) {
    if (markers.has("struck") != event.equals("struck") && !markers.has(event)) {
      markers.set(event, System.currentTimeMillis());
    }
  }

  /** Returns the milliseconds from the fault until the last rank met an event, if any did. */
  OptionalLong millisUntil(String event, int ranks) {
    long struck = Long.parseLong(markers.await("struck"));
    return IntStream.range(0, ranks)
        // A paused rank meets nothing until it is woken.
        .filter(
            other -> other != rank || kind != FaultType.PAUSED_EXECUTOR || event.equals("resumed"))
        .mapToObj(other -> event + "-" + other)
        .filter(markers::has)
        .mapToLong(name -> Long.parseLong(markers.await(name)) - struck)
        .max();
  }
}
