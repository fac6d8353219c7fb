package io.sparkcollectives.examples;

import static java.util.stream.Collectors.joining;

import io.sparkcollectives.CollectivesPlugin;
import io.sparkcollectives.api.CollectiveException;
import io.sparkcollectives.examples.cli.Example;
import io.sparkcollectives.examples.cli.ExampleException;
import io.sparkcollectives.examples.cli.Options;
import io.sparkcollectives.examples.cli.Report;
import io.sparkcollectives.examples.cli.Resources;
import io.sparkcollectives.examples.cli.UsageException;
import io.sparkcollectives.examples.input.FashionMnist;
import io.sparkcollectives.examples.kmeans.KMeansExample;
import io.sparkcollectives.examples.knn.KnnExample;
import io.sparkcollectives.examples.pca.PcaExample;
import io.sparkcollectives.examples.stats.Stats;
import java.io.PrintStream;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeSet;
import java.util.function.Function;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkException;
import org.apache.spark.sql.SparkSession;
import org.slf4j.LoggerFactory;

/** Runs the example that the command line names, and turns its failure into a short message. */
public final class Main {
  private static final Map<String, Function<Options, Example>> EXAMPLES =
      Map.of(
          "stats",
          Stats::new,
          "kmeans",
          KMeansExample::new,
          "pca",
          PcaExample::new,
          "knn",
          KnnExample::new,
          "fashion-mnist",
          FashionMnist::new);

  /** Local mode gets a thread for each rank, up to here. */
  private static final int MAX_LOCAL_RANKS = 128;

  private static volatile boolean interrupted;

  private Main() {}

  public static void main(String[] args) {
    Runtime.getRuntime().addShutdownHook(new Thread(() -> interrupted = true));
    int status =
        run(
            List.of(args),
            conf -> SparkSession.builder().config(conf).getOrCreate(),
            System.out,
            System.err);
    SparkSession.getDefaultSession()
        .foreach(
            spark -> {
              spark.stop();
              return null;
            });
    if (status != 0) {
      System.exit(status);
    }
  }

  /** Returns the exit status: 2 for a bad command line, and 1 for any other failure. */
  static int run(
      List<String> args,
      Function<SparkConf, SparkSession> sessions,
      PrintStream out,
      PrintStream err) {
    if (args.isEmpty() || args.contains("--help") || args.contains("-h")) {
      (args.isEmpty() ? err : out).print(Resources.text(Main.class, "usage.txt"));
      return args.isEmpty() ? 2 : 0;
    }
    try {
      Function<Options, Example> factory = EXAMPLES.get(args.get(0));
      if (factory == null) {
        throw new UsageException(
            "There is no command '%s'. The commands are %s."
                .formatted(args.get(0), String.join(", ", new TreeSet<>(EXAMPLES.keySet()))));
      }
      Options options = new Options(args.subList(1, args.size()));
      Example example = factory.apply(options);
      SparkConf conf = configure(args.get(0), options);
      boolean json = options.flag("--json");
      options.refuseOthers();

      Report report = new Report(out, err, json);
      example.run(sessions.apply(conf), report);
      report.finish();
      return 0;
    } catch (UsageException e) {
      err.println("error: " + e.getMessage() + " See --help.");
      return 2;
    } catch (ExampleException e) {
      err.println("error: " + e.getMessage());
      return 1;
    } catch (Exception | OutOfMemoryError | LinkageError e) {
      if (!interrupted) {
        LoggerFactory.getLogger(Main.class).error("The example failed", e);
        err.println("error: " + firstCause(e));
        Optional.ofNullable(System.getenv("EXAMPLES_LOG"))
            .ifPresent(log -> err.println("Spark's log is in " + log));
      }
      return 1;
    }
  }

  private static SparkConf configure(String command, Options options) {
    SparkConf conf =
        new SparkConf()
            .setAppName("spark-collectives " + command)
            .setIfMissing("spark.master", "local[*]")
            .setIfMissing("spark.ui.showConsoleProgress", "false")
            // Progress travels with heartbeats. They come ten times as often, so more may fail.
            .setIfMissing("spark.executor.heartbeatInterval", "1s")
            .setIfMissing("spark.executor.heartbeat.maxFailures", "600");
    int ranks = options.integer("--ranks", 1).orElse(0);
    if (conf.get("spark.master").equals("local[*]")
        && ranks > Runtime.getRuntime().availableProcessors()) {
      conf.setMaster("local[" + Math.min(ranks, MAX_LOCAL_RANKS) + "]");
    }
    for (String setting : options.all("--conf")) {
      String[] keyAndValue = setting.split("=", 2);
      if (keyAndValue.length < 2) {
        throw new UsageException("--conf takes KEY=VALUE, but got '" + setting + "'.");
      }
      conf.set(keyAndValue[0], keyAndValue[1]);
    }
    options.text("--master").ifPresent(conf::setMaster);

    String plugin = CollectivesPlugin.class.getName();
    String plugins = conf.get("spark.plugins", "");
    return List.of(plugins.strip().split("\\s*,\\s*")).contains(plugin)
        ? conf
        : conf.set("spark.plugins", plugins.isBlank() ? plugin : plugins + "," + plugin);
  }

  /** Returns the cause without Spark's wrappers, and without the traces that they quote. */
  private static String firstCause(Throwable failure) {
    Throwable cause = failure;
    while (cause instanceof SparkException && cause.getCause() != null) {
      cause = cause.getCause();
    }
    boolean explained =
        cause instanceof CollectiveException
            || cause instanceof IllegalArgumentException
            || cause instanceof IllegalStateException
            || cause instanceof SparkException;
    String text = explained && cause.getMessage() != null ? cause.getMessage() : cause.toString();
    return text.lines().takeWhile(line -> !line.startsWith("\tat ")).collect(joining("\n"));
  }
}
