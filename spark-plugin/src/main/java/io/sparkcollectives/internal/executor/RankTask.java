package io.sparkcollectives.internal.executor;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.api.RankLostException;
import io.sparkcollectives.internal.checkpoint.CheckpointLocation;
import io.sparkcollectives.internal.checkpoint.RankCheckpoints;
import io.sparkcollectives.internal.comm.RankContextImpl;
import io.sparkcollectives.internal.comm.TransferRunner;
import io.sparkcollectives.internal.conf.Settings;
import io.sparkcollectives.internal.conf.SparkSettings;
import io.sparkcollectives.internal.network.DataAddress;
import io.sparkcollectives.internal.network.NetworkInterfaces;
import io.sparkcollectives.internal.network.TcpLinkProber;
import io.sparkcollectives.internal.protocol.GroupId;
import io.sparkcollectives.internal.protocol.GroupSpec;
import io.sparkcollectives.internal.protocol.RankLocation;
import io.sparkcollectives.internal.rpc.SparkObjectCodec;
import io.sparkcollectives.internal.session.LinkProber;
import io.sparkcollectives.internal.session.RankSession;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.apache.spark.BarrierTaskContext;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;

/** One task's life as a rank: join, form, run, vote, and leave whatever happens. */
public final class RankTask {
  private final TaskContext context;
  private final StageTasks tasks;
  private final @Nullable CheckpointLocation checkpointDir;
  private final Settings settings;
  private final GroupSpec spec;
  private final ExecutorRuntime.ExecutorServices executor = ExecutorRuntime.get();
  private final SparkTaskEnvironment environment;
  private final boolean locksGpus;
  private final RankSession session;
  private @Nullable BackendContext backend;
  private @Nullable RankContextImpl rank;
  private @Nullable RankCheckpoints checkpoints;
  private boolean committed;
  private boolean ended;

  /** In a gang, it waits here until all tasks run. */
  public RankTask(
      TaskContext context,
      int ranks,
      Settings settings,
      @Nullable CheckpointLocation checkpointDir) {
    this.context = context;
    this.settings = settings;
    this.checkpointDir = checkpointDir;
    this.environment = new SparkTaskEnvironment(context, executor);
    GroupId id = GangTasks.groupOf(context);
    this.spec = new GroupSpec(id, ranks, settings.failureConfig());
    this.locksGpus = executor.isDriver() && settings.backend() == Backend.NCCL;
    try {
      this.tasks =
          context instanceof BarrierTaskContext barrier
              ? new BarrierTasks(barrier)
              : GangTasks.await(context, executor.gangs);
      if (locksGpus) {
        executor.gpuLock.enter(
            id, settings.failureConfig().timeout(), context::killTaskIfInterrupted);
      }
    } catch (Throwable e) {
      throw RankTask.<RuntimeException>asItIs(e);
    }
    this.session =
        new RankSession(
            spec, context.partitionId(), executor.location, environment, executor.watchdog);

    session.state().probeLinksWith(this::startLinkProber);
    TaskCompletionListener leave = unused -> end();
    context.addTaskCompletionListener(leave);
  }

  /** Returns the rank's output, which ends only once the group has committed. */
  public <I, T> Iterator<T> run(RankTaskBody<I, T> body, List<Supplier<Iterator<I>>> inputs) {
    RankContextImpl formed = guarded(this::form);
    List<RankInput<I>> watched =
        inputs.stream().map(each -> new RankInput<>(session, each)).toList();
    Iterator<T> output = guarded(() -> body.run(formed, watched));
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
              formed.checkAliveIfWatched();
              return output.next();
            });
      }
    };
  }

  private RankContextImpl form() {
    executor.checkUsable();
    int started = tasks.places().size();
    if (started != spec.size()) {
      // The retry discards the other tasks' output, and starts them all.
      throw new RankLostException(
          "Spark started only %d of the stage's %d tasks, which cannot form a group."
              .formatted(started, spec.size()),
          null);
    }
    BackendContext own = openBackend();
    backend = own;
    environment.use(own.device());
    session.state().setGpu(own.gpu());
    TransferRunner runner = new TransferRunner(session, own.transports());
    List<RankLocation> group = new ArrayList<>();
    List<CompletableFuture<?>> rendezvous = new ArrayList<>();
    try {
      runner.join(
          bootstrapInfo -> {
            String exclusiveGpu = own.mayShareGpu() ? "" : own.gpu();
            String message =
                new RendezvousMessage(executor.location, exclusiveGpu, bootstrapInfo).encode();
            CompletableFuture<List<String>> exchange = tasks.allGather(message);
            rendezvous.add(exchange);
            return exchange.thenApply(messages -> readBootstrapInfos(messages, group));
          });
    } catch (RuntimeException e) {
      // First, or the cancellation below would be taken for the cause.
      session.fail(e);
      throw e;
    } finally {
      rendezvous.forEach(exchange -> exchange.cancel(false));
    }
    ClassLoader classes = Thread.currentThread().getContextClassLoader();
    rank =
        new RankContextImpl(
            runner,
            own.device(),
            group.stream().map(RankLocation::host).toList(),
            new SparkObjectCodec(SparkObjectCodec.applicationSerializer(), classes));
    checkpoints = new RankCheckpoints(rank, spec, group, executor.checkpoints, checkpointDir);
    rank.checkpointer().use(checkpoints);
    checkpoints.resume();
    return rank;
  }

  private static List<byte[]> readBootstrapInfos(List<String> messages, List<RankLocation> group) {
    List<RendezvousMessage> all = messages.stream().map(RendezvousMessage::decode).toList();
    RendezvousMessage.checkOneRankEachGpu(all);
    all.forEach(message -> group.add(message.location()));
    return all.stream().map(RendezvousMessage::bootstrapInfo).toList();
  }

  private BackendContext openBackend() {
    InetAddress network =
        NetworkInterfaces.addressOf(
            settings.networkInterface(), SparkSettings.listeningHost(executor.location.executor()));
    if (settings.backend() == Backend.CPU) {
      return BackendContext.cpu(network, settings.sharedMemory());
    }
    String address = executor.gpus.assign(context, tasks.places());
    return NcclLoader.open(
        address, tasksBeforeOnThisHost(), executor.gpuCount, settings, network, executor.cache());
  }

  private LinkProber startLinkProber() {
    String host = SparkSettings.listeningHost(executor.location.executor());
    return TcpLinkProber.start(() -> DataAddress.of(settings, System.getenv(), host));
  }

  private int tasksBeforeOnThisHost() {
    List<String> hosts = tasks.places().stream().map(RankLocation::host).toList();
    int own = context.partitionId();
    return Collections.frequency(hosts.subList(0, own), hosts.get(own));
  }

  private boolean commit(RankContextImpl formed) {
    formed.commit();
    end();
    return true;
  }

  /** Runs part of the task. If it throws, the group learns why before Spark does. */
  private <V> V guarded(Callable<V> part) {
    try {
      return part.call();
    } catch (Throwable e) {
      session.fail(e);
      end();
      throw RankTask.<RuntimeException>asItIs(tasks.failureFor(session.error().orElse(e)));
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
      if (rank == null ? session.leave(() -> true) : rank.end()) {
        environment.stickyError().ifPresent(environment::killExecutor);
        Optional.ofNullable(backend).ifPresent(own -> own.device().close());
      }
    } finally {
      Optional.ofNullable(checkpoints).ifPresent(RankCheckpoints::close);
      if (locksGpus) {
        executor.gpuLock.leave();
      }
    }
  }
}
