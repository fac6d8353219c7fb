package io.sparkcollectives.testing;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.transport.Operation;
import io.sparkcollectives.internal.transport.Transport;
import io.sparkcollectives.internal.transport.cpu.BootstrapInfos;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.UnaryOperator;
import org.apache.commons.lang3.reflect.FieldUtils;

/**
 * Faults that a rank's own code brings on its transport. The jar has no switches for them, so they
 * reach in by reflection. Each lasts until the transport is rebuilt.
 */
public final class FaultInjection {
  private FaultInjection() {}

  /** Follows private fields. */
  public static Object reach(Object from, String... fields) {
    try {
      Object at = from;
      for (String name : fields) {
        at = FieldUtils.readField(at, name, true);
      }
      return at;
    } catch (IllegalAccessException e) {
      throw new AssertionError(e);
    }
  }

  private static Object queueOf(Communicator comm) {
    return reach(comm, "rank", "runner", "connection", "queue");
  }

  public static Transport transportOf(Communicator comm) {
    return RankContext.of(comm).transport();
  }

  public static void wrap(Communicator comm, UnaryOperator<Transport> wrapper) {
    try {
      FieldUtils.writeField(queueOf(comm), "transport", wrapper.apply(transportOf(comm)), true);
    } catch (IllegalAccessException e) {
      throw new AssertionError(e);
    }
  }

  /** The next call gets an error, once the real transport has begun it. */
  public static void failNextCall(Communicator comm) {
    wrap(
        comm,
        real ->
            new ForwardingTransport(real) {
              @Override
              public Progress poll(long maxWaitNanos) {
                super.poll(0);
                throw new TransportException("an injected link error");
              }
            });
  }

  /** From now on this rank's calls begin, but move no data and report nothing. */
  public static void swallowCalls(Communicator comm) {
    wrap(
        comm,
        real ->
            new ForwardingTransport(real) {
              @Override
              public void start(List<Operation> transfer) {}

              @Override
              public Progress poll(long maxWaitNanos) {
                LockSupport.parkNanos(maxWaitNanos);
                return new Progress(super.poll(0).finished(), true, 0);
              }
            });
  }

  public static void hangOnAbort(Communicator comm) {
    wrap(
        comm,
        real ->
            new ForwardingTransport(real) {
              @Override
              public void abort() {
                super.abort();
                new Semaphore(0).acquireUninterruptibly();
              }
            });
  }

  /**
   * Runs {@code firstCalls}, then silences the real sockets that they opened from this rank to
   * {@code peer}, or on NCCL to any rank. They stay open. It must be the lower of the two ranks.
   */
  @SuppressWarnings("unchecked")
  public static AutoCloseable silenceLinkAfter(Communicator comm, int peer, Runnable firstCalls)
      throws Exception {
    if (comm.backend() == Backend.NCCL) {
      return NativeSockets.silenceThoseOpenedBy(firstCalls);
    }
    Object mesh = reach(transportOf(comm), "mesh");
    List<byte[]> bootstrapInfos = new ArrayList<>((List<byte[]>) reach(mesh, "bootstrapInfos"));
    Relay relay = new Relay(BootstrapInfos.addressIn(bootstrapInfos.get(peer)));
    bootstrapInfos.set(peer, BootstrapInfos.redirected(bootstrapInfos.get(peer), relay.address()));
    FieldUtils.writeField(mesh, "bootstrapInfos", bootstrapInfos, true);
    firstCalls.run();
    relay.goSilentAfter(10_000);
    return relay;
  }

  /** Sends a signal to an executor that the test itself has started. */
  public static void signal(String signal, long pid) {
    try {
      Process kill =
          new ProcessBuilder("sh", "-c", "kill -s \"$0\" \"$1\"", signal, "" + pid).start();
      assertThat(kill.waitFor(30, TimeUnit.SECONDS)).isTrue();
    } catch (IOException | InterruptedException e) {
      throw new AssertionError(e);
    }
  }

  /** Never returns, since the signal may take a moment. */
  public static void killThisExecutor() {
    signal("KILL", ProcessHandle.current().pid());
    sleep(Duration.ofDays(1));
  }

  /** Call it before a fault that is to be survived in place, which needs every rank connected. */
  public static void awaitAllFormed(Communicator comm) {
    comm.withRecovery(() -> 0);
  }

  /** Sums the values in a step whose first run fails, so that the group recovers in place once. */
  public static void recoverOnce(Communicator comm, long[] values) {
    awaitAllFormed(comm);
    comm.withRecovery(
        () -> {
          if (comm.recoveries() == 0) {
            failNextCall(comm);
          }
          comm.allReduce(values, ReduceOp.SUM);
          return 0;
        });
  }

  /** Lasts its whole time, which {@code parkNanos} does not if an earlier wait left a permit. */
  public static void sleep(Duration time) {
    try {
      Thread.sleep(time.toMillis());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
