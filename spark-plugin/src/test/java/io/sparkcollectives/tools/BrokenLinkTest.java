package io.sparkcollectives.tools;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.CollectiveTimeoutException;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.internal.common.DaemonThreads;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.TestCluster;
import io.sparkcollectives.testing.hosts.HostSpec;
import io.sparkcollectives.testing.hosts.MultiHostCluster;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Hosts that cannot reach each other are named, and a job outlasts a short outage. */
@Tag("hosts")
@Timeout(300)
class BrokenLinkTest {
  private static final String PAIR = "The link is broken between node[13] and node[13] \\(";
  private static final Map<String, String> SETTINGS =
      Map.of("spark.collectives.stallTimeout", "5s", "spark.stage.maxConsecutiveAttempts", "1");

  private static MultiHostCluster cluster;

  @BeforeAll
  static void start() throws IOException {
    cluster =
        MultiHostCluster.start(
            HostSpec.named("node1"), HostSpec.named("node2"), HostSpec.named("node3"));
  }

  @AfterAll
  static void stop() throws IOException {
    if (cluster != null) {
      cluster.close();
    }
  }

  @AfterEach
  void heal() {
    cluster.network().heal();
  }

  /** A small collective would take a tree, which leaves out a link, by where Spark puts rank 0. */
  private static int[] meet(Communicator comm) {
    int[] received = new int[comm.size()];
    comm.allToAll(Buffer.wrap(new int[comm.size()]), Buffer.wrap(received));
    return received;
  }

  @Test
  void aJobsErrorNamesThePair() {
    // A task that waits minutes for its code from the peer that is cut off "did not start".
    Map<String, String> settings = new HashMap<>(SETTINGS);
    settings.put("spark.shuffle.io.connectionCreationTimeout", "3s");
    settings.put("spark.shuffle.io.maxRetries", "0");
    SparkSession spark = cluster.session(settings);
    cluster.network().cut("node1", "node3");
    assertThatThrownBy(() -> RankJobs.run(spark, 3, BrokenLinkTest::meet))
        .hasMessageFindingMatch(PAIR + "no answer.*All other pairs of hosts work")
        .hasCauseInstanceOf(CollectiveTimeoutException.class);

    cluster.network().heal();
    cluster.network().reset("node2", "node1", "node3");
    assertThatThrownBy(() -> RankJobs.run(spark, 3, BrokenLinkTest::meet))
        .hasMessageContainingAll("(Connection refused)", "Host node2 has no link that works")
        // NCCL keeps trying a connection that is refused.
        .hasCauseInstanceOf(
            TestCluster.backend() == Backend.NCCL
                ? CollectiveTimeoutException.class
                : TransportException.class);
  }

  @Test
  void aLoopOutlastsFifteenSecondsOfResets(@TempDir Path directory) throws Exception {
    MarkerFiles markers = new MarkerFiles(directory);
    SparkSession spark = cluster.session(Map.of());
    CompletableFuture<List<Integer>> attempts =
        CompletableFuture.supplyAsync(
            () -> RankJobs.run(spark, 3, comm -> loopUntilHealed(comm, markers)),
            body -> DaemonThreads.start("test-job", body));
    markers.await("looping");
    cluster.network().reset("node2", "node1", "node3");
    Thread.sleep(15_000);
    cluster.network().heal();
    markers.set("healed", true);
    assertThat(attempts.get()).containsExactly(0, 0, 0);
  }

  /** Returns the attempt that saw the end. */
  private static int loopUntilHealed(Communicator comm, MarkerFiles markers) {
    while (comm.withRecovery(() -> comm.allGatherObject(markers.has("healed"))).contains(false)) {
      if (comm.rank() == 0 && !markers.has("looping")) {
        markers.set("looping", true);
      }
    }
    assertThat(comm.recoveries()).isPositive();
    return comm.attempt();
  }

  @Test
  void theDoctorNamesThePair() {
    cluster.network().cut("node1", "node3");
    Map<String, String> settings = new HashMap<>(cluster.settings());
    settings.putAll(SETTINGS);
    DoctorRun run = DoctorRun.onCluster(3, settings);
    run.assertIs(Doctor.UNFIT, "links 1 of 3 pairs of hosts broken", "firewalls");
    assertThat(run.out()).containsPattern("ERROR " + PAIR);
  }
}
