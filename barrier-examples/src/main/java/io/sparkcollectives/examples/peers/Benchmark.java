package io.sparkcollectives.examples.peers;

import java.io.IOException;
import org.apache.spark.sql.SparkSession;

/** One comparison. Its constructor reads its options, before Spark has started. */
interface Benchmark {
  void run(SparkSession spark, int ranks, Race race) throws IOException;

  /** Throws unless a contender has done the work that it is timed for. */
  static void check(String name, double actual, double expected) {
    if (!(Math.abs(actual - expected) <= 1e-9 * Math.abs(expected))) {
      throw new IllegalStateException("%s gave %s, not %s.".formatted(name, actual, expected));
    }
  }
}
