package io.sparkcollectives.internal.connect;

import io.sparkcollectives.internal.common.Formatting;
import io.sparkcollectives.internal.common.PauseAwareClock;
import io.sparkcollectives.internal.conf.Settings;
import io.sparkcollectives.internal.coordinator.Coordinator;
import io.sparkcollectives.internal.driver.DriverRuntime.DriverServices;
import io.sparkcollectives.internal.scheduling.GroupRdd;
import io.sparkcollectives.internal.sql.rdd.ScalaSeqs;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerJobEnd;
import org.apache.spark.scheduler.SparkListenerJobStart;
import org.apache.spark.scheduler.StageInfo;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Gives each session its own ranks' output, and cancels the groups of a client that has gone. */
final class RemoteClients extends SparkListener {
  private static final Logger LOG = LoggerFactory.getLogger(RemoteClients.class);

  private final PauseAwareClock clock = new PauseAwareClock(System::nanoTime);
  private final Map<String, RemoteClient> byJobTag = new HashMap<>();

  /** Nothing runs until the first client comes. */
  private @Nullable DriverServices driver;

  @SuppressWarnings("ReferenceEquality")
  synchronized RemoteClient heardFrom(DriverServices services, String jobTag) {
    if (driver != services) {
      driver = services;
      byJobTag.clear();
      services.context().listenerBus().addToQueue(this, "collectives");
      services.repeat(() -> check(services), Coordinator.TICK_MILLIS);
    }
    RemoteClient client =
        byJobTag.computeIfAbsent(
            jobTag, tag -> new RemoteClient(tag, services.settings().clientTimeout(), clock::now));
    client.noteHeard();
    return client;
  }

  @Override
  public synchronized void onJobStart(SparkListenerJobStart job) {
    if (driver == null || job.properties() == null) {
      return;
    }
    RemoteClient client =
        Stream.of(job.properties().getProperty("spark.job.tags", "").split(","))
            .map(byJobTag::get)
            .filter(Objects::nonNull)
            .findAny()
            .orElse(null);
    if (client != null) {
      List<StageInfo> groups =
          ScalaSeqs.toJava(job.stageInfos()).stream()
              .filter(stage -> GroupRdd.operatorOf(stage).isPresent())
              .toList();
      client.jobStarted(job.jobId(), !groups.isEmpty());
      for (StageInfo group : groups) {
        driver.coordinator().output().divert(group.stageId(), client.output());
      }
    }
  }

  @Override
  public synchronized void onJobEnd(SparkListenerJobEnd job) {
    byJobTag.values().forEach(client -> client.jobEnded(job.jobId()));
  }

  private synchronized void check(DriverServices services) {
    Duration timeout = services.settings().clientTimeout();
    for (RemoteClient client : List.copyOf(byJobTag.values())) {
      for (int job : client.takeAbandonedJobs()) {
        String reason =
            "because its Spark Connect client has been silent for %s, which is %s."
                .formatted(Formatting.duration(timeout.toNanos()), Settings.CLIENT_TIMEOUT.key());
        LOG.warn("Job {} is cancelled {}", job, reason);
        services.context().cancelJob(job, reason);
      }
      if (client.canBeForgotten()) {
        byJobTag.remove(client.jobTag());
        services.coordinator().output().endDiversionsTo(client.output());
      }
    }
  }
}
