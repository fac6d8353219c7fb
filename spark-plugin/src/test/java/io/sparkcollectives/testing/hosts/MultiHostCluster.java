package io.sparkcollectives.testing.hosts;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.SharedGpu;
import io.sparkcollectives.testing.TestCluster;
import java.io.IOException;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.launcher.JavaModuleOptions;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;

/**
 * A standalone cluster with a worker on each host of a {@link Network}. This JVM is the driver.
 * Tests that use it have the tag {@code hosts}. The logs stay in {@code target/hosts}.
 */
public final class MultiHostCluster implements AutoCloseable {
  private static final int MASTER_PORT = 7077;
  private static final String MASTER = "spark://" + Network.DRIVER + ":" + MASTER_PORT;

  private final Path directory;
  private final Network network;
  private int executors;
  private @Nullable Process master;
  private @Nullable SparkSession session;

  private MultiHostCluster(Path directory) throws IOException {
    this.directory = directory;
    this.network = new Network(directory);
  }

  /** The caller closes it, before it starts another. */
  public static MultiHostCluster start(HostSpec... hosts) throws IOException {
    Path logs = Files.createDirectories(Path.of("target", "hosts").toAbsolutePath());
    MultiHostCluster cluster = new MultiHostCluster(Files.createTempDirectory(logs, "cluster"));
    try {
      cluster.startMaster();
      for (HostSpec spec : hosts) {
        cluster.startWorker(spec);
      }
      return cluster;
    } catch (IOException | RuntimeException | AssertionError e) {
      cluster.close();
      throw e;
    }
  }

  private void startMaster() throws IOException {
    Process started =
        startDaemon(network.host(Network.DRIVER), "master.Master", "--port", "" + MASTER_PORT);
    master = started;
    // A worker that finds no master waits for up to 15 s before it tries again.
    MarkerFiles.awaitTrue("the master", () -> masterListens() || !started.isAlive());
    if (!started.isAlive()) {
      throw new IllegalStateException("The master did not start. Its log is in " + directory);
    }
  }

  private boolean masterListens() {
    try (Socket socket = new Socket(network.host(Network.DRIVER).sparkAddress(), MASTER_PORT)) {
      return socket.isConnected();
    } catch (IOException e) {
      return false;
    }
  }

  private void startWorker(HostSpec spec) throws IOException {
    executors += spec.executors();
    startDaemon(
        network.add(spec),
        "worker.Worker",
        "--cores",
        "" + spec.executors(),
        "--memory",
        "16g",
        "--work-dir",
        directory.resolve(spec.name()).toString(),
        MASTER);
  }

  private Process startDaemon(Host host, String mainClass, String... args) throws IOException {
    List<String> words = new ArrayList<>();
    words.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    words.addAll(List.of(JavaModuleOptions.defaultModuleOptions().split(" ", -1)));
    words.addAll(List.of("-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"));
    // Hosts share /tmp, where this file is named after a process ID that is not unique.
    words.add("-XX:-UsePerfData");
    if (TestCluster.backend() == Backend.NCCL) {
      SharedGpu.WORKER.forEach((key, value) -> words.add("-D" + key + "=" + value));
    }
    words.addAll(List.of("-cp", System.getenv("SPARK_HOME") + "/jars/*"));
    words.addAll(List.of("org.apache.spark.deploy." + mainClass, "--host", host.name()));
    words.addAll(List.of(args));
    ProcessBuilder daemon = host.command(words);
    daemon.environment().put("SPARK_LOCAL_DIRS", directory.toString());
    if (TestCluster.backend() == Backend.NCCL) {
      // The hosts share one GPU.
      daemon.environment().put("NCCL_HOSTID", host.name());
    }
    return daemon.redirectOutput(directory.resolve(host.name() + ".log").toFile()).start();
  }

  public Network network() {
    return network;
  }

  /** Returns the settings with which an application gets every executor of this cluster. */
  public Map<String, String> settings() {
    return Map.of(
        "spark.master",
        MASTER,
        "spark.driver.host",
        Network.DRIVER,
        "spark.executor.cores",
        "1",
        "spark.cores.max",
        "" + executors);
  }

  /** Stops the last session, and starts one with all executors, on which {@code settings} win. */
  public SparkSession session(Map<String, String> settings) {
    Map<String, String> all = new HashMap<>(settings());
    all.putAll(settings);
    session = TestCluster.start(executors, all);
    return session;
  }

  /** Frees the executors for another application. */
  public void stopSession() {
    if (session != null) {
      session.stop();
    }
  }

  @Override
  public void close() throws IOException {
    try (network) {
      network.heal();
      stopSession();
    } finally {
      if (master != null) {
        master.destroyForcibly().onExit().join();
      }
    }
  }
}
