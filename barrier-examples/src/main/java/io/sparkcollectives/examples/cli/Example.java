package io.sparkcollectives.examples.cli;

import java.io.IOException;
import org.apache.spark.sql.SparkSession;

/** One command. Its constructor reads its {@link Options}, before Spark has started. */
public interface Example {
  void run(SparkSession spark, Report report) throws IOException;
}
