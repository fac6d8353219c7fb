package io.sparkcollectives.plugin;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.group.Charter;
import io.sparkcollectives.group.GroupId;
import io.sparkcollectives.group.Participant;
import io.sparkcollectives.rank.Rank;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.spark.BarrierTaskContext;
import org.apache.spark.SparkEnv;
import org.apache.spark.resource.ResourceInformation;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;

/** One barrier task's life as a rank: join, form, run, vote, and leave whatever happens. */
final class RankTask {
  private final BarrierTaskContext context;
  private final Settings settings;
  private final Charter charter;
  private final ExecutorRuntime.Running executor = ExecutorRuntime.get();
  private final TaskHost host;
  private final boolean takesTurns;
  private final Participant participant;
  private @Nullable Station station;
  private @Nullable Rank rank;
  private boolean committed;
  private boolean ended;

  RankTask(BarrierTaskContext context, int ranks, Settings settings) {
    this.context = context;
    this.settings = settings;
    this.host = new TaskHost(context, executor);
    GroupId id = new GroupId(context.stageId(), context.stageAttemptNumber());
    this.charter = new Charter(id, ranks, settings.limits());
    this.takesTurns = executor.isDriver() && settings.backend() == Backend.NCCL;
    if (takesTurns) {
      try {
        executor.gpuTurns.enter(id, settings.limits().timeout(), context::killTaskIfInterrupted);
      } catch (InterruptedException e) {
        throw RankTask.<RuntimeException>asItIs(e);
      }
    }
    this.participant =
        new Participant(
            charter,
            context.partitionId(),
            executor.identity,
            (number, size) -> requireNonNull(station).open(number, size),
            host,
            executor.watchdog);
    TaskCompletionListener leave = unused -> end();
    context.addTaskCompletionListener(leave);
  }

  /** Returns the rank's output, which ends only once the group has committed. */
  <I, T> Iterator<T> run(RankBody<I, T> body, List<Supplier<Iterator<I>>> inputs) {
    Rank formed = guarded(this::form);
    Iterator<T> output = guarded(() -> body.run(formed, inputs));
    return new Iterator<>() {
      @Override
      public boolean hasNext() {
        if (!committed && !guarded(output::hasNext)) {
          committed = guarded(() -> commit(formed));
        }
        return !committed;
      }

      @Override
      public T next() {
        return guarded(
            () -> {
              if (settings.limits().asyncErrorHandling() || context.isInterrupted()) {
                formed.checkAlive();
              }
              return output.next();
            });
      }
    };
  }

  private Rank form() {
    executor.checkFit();
    int tasks = context.getTaskInfos().length;
    if (tasks != charter.size()) {
      throw new IllegalStateException(
          "Spark started only %d of the stage's %d tasks, which cannot form a group. Run the job again."
              .formatted(tasks, charter.size()));
    }
    Station own = takeStation();
    station = own;
    host.use(own.device());
    participant.setGpu(own.gpu());
    List<String> hosts = new ArrayList<>();
    List<CompletableFuture<?>> meetings = new ArrayList<>();
    try {
      participant.form(
          card -> {
            String message = new Placement(executor.identity, own.gpu(), card).encode();
            CompletableFuture<List<String>> meeting = Rendezvous.allGather(context, message);
            meetings.add(meeting);
            return meeting.thenApply(messages -> readCards(messages, hosts));
          });
    } catch (RuntimeException e) {
      // First, or the cancellation below would be taken for the cause.
      participant.fail(e);
      throw e;
    } finally {
      meetings.forEach(meeting -> meeting.cancel(false));
    }
    ClassLoader classes = Thread.currentThread().getContextClassLoader();
    rank =
        new Rank(
            participant, own.device(), hosts, new SparkCodec(SparkEnv.get().serializer(), classes));
    return rank;
  }

  private static List<byte[]> readCards(List<String> messages, List<String> hosts) {
    List<Placement> all = messages.stream().map(Placement::decode).toList();
    Placement.checkOneRankEachGpu(all);
    all.forEach(placement -> hosts.add(placement.identity().host()));
    return all.stream().map(Placement::card).toList();
  }

  private Station takeStation() {
    InetAddress network =
        Networks.addressOf(
            settings.networkInterface(), SparkSettings.listeningHost(executor.identity.executor()));
    if (settings.backend() == Backend.CPU) {
      return new CpuStation(network, settings.sharedMemory());
    }
    ResourceInformation gpus = context.resourcesJMap().get("gpu");
    String address = gpus == null || gpus.addresses().length == 0 ? null : gpus.addresses()[0];
    return new NcclStation(address, tasksBeforeOnThisHost(), settings, network, executor.shelf);
  }

  private int tasksBeforeOnThisHost() {
    List<String> hosts =
        Stream.of(context.getTaskInfos())
            .map(task -> task.address().replaceAll(":[0-9]+$", ""))
            .toList();
    int own = context.partitionId();
    return Collections.frequency(hosts.subList(0, own), hosts.get(own));
  }

  private boolean commit(Rank formed) {
    formed.commit();
    end();
    return true;
  }

  /** Runs part of the task. If it throws, the group hears why before Spark does. */
  private <V> V guarded(Callable<V> part) {
    try {
      return part.call();
    } catch (Throwable e) {
      participant.fail(e);
      end();
      throw RankTask.<RuntimeException>asItIs(participant.error().orElse(e));
    }
  }

  /** Spark reports a task's checked exception like any other, so it needs no wrapper. */
  @SuppressWarnings("unchecked")
  private static <E extends Throwable> RuntimeException asItIs(Throwable error) throws E {
    throw (E) error;
  }

  private void end() {
    if (ended) {
      return;
    }
    ended = true;
    try {
      if (rank == null ? participant.leave(() -> true) : rank.end()) {
        host.lastingDamage().ifPresent(host::condemn);
        Optional.ofNullable(station).ifPresent(own -> own.device().close());
      }
    } finally {
      if (takesTurns) {
        executor.gpuTurns.leave();
      }
    }
  }
}
