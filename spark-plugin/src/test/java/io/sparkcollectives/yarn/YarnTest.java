package io.sparkcollectives.yarn;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.CollectivesPlugin;
import java.io.IOException;
import java.io.InputStream;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The bundle jar and the Python package, submitted to YARN as the manual says. */
@Tag("yarn")
@Timeout(480)
class YarnTest {
  private static YarnCluster cluster;
  private static Path bundle;

  @TempDir private Path directory;

  @BeforeAll
  static void start() throws Exception {
    cluster = new YarnCluster();
    bundle = Path.of(System.getProperty("test.bundle"));
    assertThat(bundle).as("the jar that mvn package makes").exists();
  }

  @AfterAll
  static void stop() {
    if (cluster != null) {
      cluster.close();
    }
  }

  /** The test of dynamic allocation has a Java job in client mode. */
  @Test
  void aJavaJobGivesSparkSqlsSumAndOutlivesAContainer() throws Exception {
    cluster.submit(
        "cluster",
        Map.of(),
        "--jars",
        bundle.toString(),
        "--conf",
        "spark.plugins=" + CollectivesPlugin.class.getName(),
        "--class",
        JavaJob.class.getName(),
        jarOf(JavaJob.class).toString(),
        resultFile().toString());
    assertThat(checkedResults("cluster")).containsEntry("attempt", "1");
  }

  @ParameterizedTest
  @ValueSource(strings = {"client", "cluster"})
  void aPythonJobGivesSparkSqlsSum(String deployMode) throws Exception {
    cluster.submit(
        deployMode,
        Map.of("PYTHONPATH", installPackage().toString()),
        Path.of(getClass().getResource("python_job.py").toURI()).toString(),
        resultFile().toString());
    checkedResults(deployMode);
  }

  @Test
  void nineThreadsFinishUnderDynamicAllocationFromNoExecutors() throws Exception {
    List<String> arguments = new ArrayList<>();
    Stream.of(
            "plugins=" + CollectivesPlugin.class.getName(),
            "speculation=true",
            "executor.instances=0",
            "dynamicAllocation.enabled=true",
            "dynamicAllocation.maxExecutors=2")
        .forEach(setting -> arguments.addAll(List.of("--conf", "spark." + setting)));
    arguments.addAll(List.of("--jars", bundle.toString(), "--class", NineJobs.class.getName()));
    arguments.addAll(List.of(jarOf(NineJobs.class).toString(), resultFile().toString()));
    cluster.submit("client", Map.of(), arguments.toArray(String[]::new));
    assertThat(Files.readAllLines(resultFile()))
        .isEqualTo(
            LongStream.rangeClosed(1, 9).mapToObj(n -> "" + 500 * n * (1000 * n - 1)).toList());
  }

  private Path resultFile() {
    return directory.resolve("results.properties");
  }

  private Properties checkedResults(String deployMode) throws IOException {
    Properties results = new Properties();
    try (Reader in = Files.newBufferedReader(resultFile())) {
      results.load(in);
    }
    String sum = results.getProperty("sql");
    assertThat(results)
        .containsEntry("master", "yarn " + deployMode)
        .containsEntry("allReduce", sum)
        .containsEntry("mapRanks", sum + " " + sum);
    return results;
  }

  private Path jarOf(Class<?> application) throws IOException {
    Path jar = directory.resolve("application.jar");
    String entry = application.getName().replace('.', '/') + ".class";
    try (JarOutputStream out = new JarOutputStream(Files.newOutputStream(jar));
        InputStream in = application.getResourceAsStream("/" + entry)) {
      out.putNextEntry(new JarEntry(entry));
      in.transferTo(out);
    }
    return jar;
  }

  /** Lays the package out as its wheel does, with the jar of this build. */
  private Path installPackage() throws IOException {
    Path site = directory.resolve("site-packages");
    Path installed = site.resolve("spark_collectives");
    FileUtils.copyDirectory(
        Path.of("..", "python", "src", "spark_collectives").toFile(),
        installed.toFile(),
        file -> !file.getName().equals("jars"));
    Path jars = Files.createDirectory(installed.resolve("jars"));
    Files.copy(bundle, jars.resolve("spark-collectives_2.13-bundle.jar"));
    return site;
  }
}
