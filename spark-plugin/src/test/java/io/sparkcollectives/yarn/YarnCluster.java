package io.sparkcollectives.yarn;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.Namespaces;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.service.Service;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/**
 * Hadoop's mini-cluster in this JVM, which has only a loopback interface, and the {@code
 * spark-submit} of the PySpark that {@code python/check} installs. The logs stay in {@code
 * target/yarn}.
 */
final class YarnCluster implements AutoCloseable {
  private static final Path PYTHON =
      Path.of("..", "python", ".venv", "bin", "python").toAbsolutePath().normalize();
  private static final String JVM_OPTIONS =
      "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmn64m"
          + " -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote";

  private final Path directory;
  private final Path sparkHome;
  private final Service yarn;

  YarnCluster() throws IOException, ReflectiveOperationException {
    Namespaces.requireOwn();
    sparkHome = findSparkHome();
    Path logs = Files.createDirectories(Path.of("target", "yarn").toAbsolutePath());
    directory = Files.createTempDirectory(logs, "conf");
    // By name, so that the tests compile without the profile that brings this class.
    yarn =
        Class.forName("org.apache.hadoop.yarn.server.MiniYARNCluster")
            .asSubclass(Service.class)
            .getConstructor(String.class, int.class, int.class, int.class)
            .newInstance("yarn/cluster", /* node managers */ 2, 1, 1);
    yarn.init(configuration());
    yarn.start();
    MarkerFiles.awaitTrue(
        "the resource manager",
        () -> !yarn.getConfig().get(YarnConfiguration.RM_ADDRESS).endsWith(":0"));
    try (OutputStream out = Files.newOutputStream(directory.resolve("yarn-site.xml"))) {
      yarn.getConfig().writeXml(out);
    }
    writeSparkDefaults();
  }

  private static Path findSparkHome() throws IOException {
    if (!Files.isExecutable(PYTHON)) {
      throw new IllegalStateException("These tests need PySpark. Run python/check first.");
    }
    Process python =
        new ProcessBuilder(PYTHON.toString(), "-c", "import pyspark; print(pyspark.__path__[0])")
            .redirectErrorStream(true)
            .start();
    String output = new String(python.getInputStream().readAllBytes(), UTF_8).strip();
    if (python.onExit().join().exitValue() != 0) {
      throw new IllegalStateException("PySpark does not load. Run python/check.\n" + output);
    }
    return Path.of(output);
  }

  private static Configuration configuration() {
    Configuration conf = new YarnConfiguration();
    // A disk that is over 90% full would take the nodes out of service.
    conf.setBoolean(YarnConfiguration.NM_DISK_HEALTH_CHECK_ENABLE, false);
    conf.setInt(YarnConfiguration.RM_NM_HEARTBEAT_INTERVAL_MS, 100);
    String root = "yarn.scheduler.capacity.root.";
    conf.set(root + "queues", "default");
    conf.setInt(root + "default.capacity", 100);
    conf.setFloat("yarn.scheduler.capacity.maximum-am-resource-percent", 1);
    return conf;
  }

  private void writeSparkDefaults() throws IOException {
    Files.writeString(
        directory.resolve("spark-defaults.conf"),
        """
        spark.master                             yarn
        spark.yarn.jars                          local:%1$s/jars/*
        spark.yarn.stagingDir                    %2$s
        spark.yarn.maxAppAttempts                1
        spark.yarn.scheduler.heartbeat.interval-ms 200ms
        spark.yarn.am.extraJavaOptions           %3$s
        spark.driver.extraJavaOptions            %3$s
        spark.executor.extraJavaOptions          %3$s
        spark.executor.instances                 2
        spark.executor.memory                    600m
        spark.pyspark.python                     %4$s
        spark.sql.shuffle.partitions             2
        spark.ui.enabled                         false
        """
            .formatted(sparkHome, directory.toUri(), JVM_OPTIONS, PYTHON));
  }

  /** Runs {@code spark-submit}, and fails with its output unless the application succeeds. */
  void submit(String deployMode, Map<String, String> environment, String... arguments)
      throws IOException, InterruptedException {
    List<String> command = new ArrayList<>();
    command.addAll(List.of(sparkHome + "/bin/spark-submit", "--deploy-mode", deployMode));
    environment.forEach(
        (name, value) ->
            command.addAll(List.of("--conf", "spark.yarn.appMasterEnv." + name + "=" + value)));
    command.addAll(List.of(arguments));
    Path log = Files.createTempFile(directory.getParent(), deployMode, ".log");
    ProcessBuilder builder =
        new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(log.toFile());
    builder.environment().putAll(environment);
    builder.environment().put("SPARK_HOME", sparkHome.toString());
    builder.environment().put("SPARK_CONF_DIR", directory.toString());
    builder.environment().put("HADOOP_CONF_DIR", directory.toString());
    builder.environment().put("SPARK_SUBMIT_OPTS", JVM_OPTIONS);
    Process submit = builder.start();
    try {
      if (submit.waitFor() != 0) {
        throw new AssertionError("spark-submit failed:\n" + Files.readString(log));
      }
    } finally {
      submit.destroy();
    }
  }

  @Override
  public void close() {
    yarn.stop();
  }
}
