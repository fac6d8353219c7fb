package io.sparkcollectives.examples.peers;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.CollectivesPlugin;
import io.sparkcollectives.examples.cli.Options;
import io.sparkcollectives.examples.cli.UsageException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import java.util.function.Function;
import org.apache.spark.SparkConf;
import org.apache.spark.sql.SparkSession;

/** Runs the benchmarks that the command line names, and prints a table for each. */
public final class Peers {
  private static final Map<String, Function<Options, Benchmark>> BENCHMARKS =
      Map.ofEntries(
          Map.entry("allreduce", AllReduceBenchmark::onOneBuffer),
          Map.entry("allreduce-new", AllReduceBenchmark::onNewBuffers),
          Map.entry("async", AsyncBenchmark::new),
          Map.entry("collectives", CollectivesBenchmark::new),
          Map.entry("step", StepBenchmark::new),
          Map.entry("array", ArrayBenchmark::new),
          Map.entry("round", RoundBenchmark::new),
          Map.entry("job", JobBenchmark::new),
          Map.entry("empty", options -> new EmptyJobBenchmark()),
          Map.entry("operators", OperatorsBenchmark::new),
          Map.entry("accelerator", AcceleratorBenchmark::new),
          Map.entry("growth", options -> new GrowthBenchmark(new OperatorsGrowth(options))),
          Map.entry(
              "accelerator-growth",
              options -> new GrowthBenchmark(new AcceleratorBenchmark(options))),
          Map.entry("checkpoint", CheckpointBenchmark::new),
          Map.entry("load", LoadBenchmark::new),
          Map.entry("logistic", RegressionBenchmark.Logistic::new),
          Map.entry("linear", RegressionBenchmark.Linear::new),
          Map.entry("kmeans", KMeansBenchmark::new),
          Map.entry("pca", PcaBenchmark::new));

  private Peers() {}

  public static void main(String[] args) throws IOException {
    List<Benchmark> chosen = new ArrayList<>();
    int ranks;
    Harness harness;
    try {
      List<String> names = List.of(args.length == 0 ? new String[] {""} : args[0].split(",", -1));
      if (!BENCHMARKS.keySet().containsAll(names)) {
        throw new UsageException(
            "Name some of " + String.join(",", new TreeSet<>(BENCHMARKS.keySet())) + " first.");
      }
      Options options = new Options(List.of(args).subList(1, args.length));
      names.forEach(name -> chosen.add(requireNonNull(BENCHMARKS.get(name)).apply(options)));
      ranks = options.integer("--ranks", 1).orElse(2);
      harness =
          new Harness(
              options.integer("--turns", 1).orElse(9),
              options.integer("--warm-seconds", 0).orElse(15));
      options.refuseOthers();
    } catch (UsageException e) {
      System.err.println("error: " + e.getMessage());
      System.exit(2);
      return;
    }
    for (Benchmark benchmark : chosen) {
      benchmark.run(SparkSession.builder().config(settings()).getOrCreate(), ranks, harness);
    }
    SparkSession.getDefaultSession()
        .foreach(
            spark -> {
              spark.stop();
              return null;
            });
  }

  /** Returns Spark's best settings for moving large arrays, unless the user gave others. */
  static SparkConf settings() {
    return new SparkConf()
        .setIfMissing("spark.plugins", CollectivesPlugin.class.getName())
        .setIfMissing("spark.log.level", "ERROR")
        .setIfMissing("spark.ui.showConsoleProgress", "false")
        .setIfMissing("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
        .setIfMissing("spark.kryo.unsafe", "true")
        .setIfMissing("spark.kryoserializer.buffer.max", "512m")
        .setIfMissing("spark.broadcast.compress", "false")
        .setIfMissing("spark.driver.maxResultSize", "0");
  }
}
