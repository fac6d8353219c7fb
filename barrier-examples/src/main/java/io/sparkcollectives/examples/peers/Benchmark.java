package io.sparkcollectives.examples.peers;

import io.sparkcollectives.examples.cli.Options;
import java.io.IOException;
import java.util.List;
import org.apache.spark.sql.SparkSession;

/** One comparison. Its constructor reads its options, before Spark has started. */
interface Benchmark {
  void run(SparkSession spark, int ranks, Harness harness) throws IOException;

  /** Returns the sizes, in bytes, that the options leave. */
  static List<Integer> chosenSizes(Options options, List<Integer> all) {
    int least = options.integer("--min-bytes", 0).orElse(0);
    int most = options.integer("--max-bytes", 8).orElse(Integer.MAX_VALUE);
    return all.stream().filter(bytes -> least <= bytes && bytes <= most).toList();
  }

  static String sharedDirectory(Options options) {
    return options.text("--shared-dir").orElse(System.getProperty("java.io.tmpdir"));
  }

  /** Throws unless a contender has done the work that it is timed for. */
  static void check(String name, double actual, double expected) {
    if (!(Math.abs(actual - expected) <= 1e-9 * Math.abs(expected))) {
      throw new IllegalStateException("%s gave %s, not %s.".formatted(name, actual, expected));
    }
  }
}
