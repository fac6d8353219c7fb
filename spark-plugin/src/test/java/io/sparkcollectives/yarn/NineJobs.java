package io.sparkcollectives.yarn;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.Reduction;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.spark.sql.SparkSession;

/** An application whose threads each sum the numbers below 1,000 times their own. */
public final class NineJobs {
  private NineJobs() {}

  public static void main(String[] args) throws Exception {
    SparkSession spark = SparkSession.builder().getOrCreate();
    ExecutorService threads = Executors.newFixedThreadPool(9);
    List<Future<String>> sums = new ArrayList<>();
    for (int job = 1; job <= 9; job++) {
      RankedDataset ranks = Collectives.on(spark.range(0, 1000L * job, 1, 2)).ranks(2);
      sums.add(threads.submit(() -> ranks.allReduce(Reduction.sum("id")).first().mkString()));
    }
    threads.shutdown();
    List<String> lines = new ArrayList<>();
    for (Future<String> sum : sums) {
      lines.add(sum.get());
    }
    Files.write(Path.of(args[0]), lines);
    spark.stop();
  }
}
