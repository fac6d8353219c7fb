package io.sparkcollectives.examples.peers;

import java.io.Serializable;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.DoubleSupplier;
import java.util.stream.IntStream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * Times contenders in turns, so that a machine's moods hit all alike.
 *
 * @param warmSeconds how long each runs first, and at least twice
 */
record Harness(int turns, int warmSeconds) implements Serializable {

  /** A way to do the work, which returns its seconds. */
  record Contender(String name, DoubleSupplier seconds) {
    static Contender timing(String name, Runnable work) {
      return new Contender(
          name,
          () -> {
            long began = System.nanoTime();
            work.run();
            return (System.nanoTime() - began) / 1e9;
          });
    }

    /** Work whose result must be {@code expected}. */
    static Contender checked(String name, DoubleSupplier work, double expected) {
      return timing(name, () -> Benchmark.check(name, work.getAsDouble(), expected));
    }

    /** A job in which Spark only turns its input into rows. */
    static Contender scanning(Dataset<Row> rows) {
      return timing("Spark's scan alone", () -> readToEnd(rows));
    }
  }

  /** Returns the number of rows. Unlike {@code count}, it has Spark make all their columns. */
  static double readToEnd(Dataset<Row> rows) {
    return (double) rows.select("*").queryExecution().toRdd().count();
  }

  List<Timing> warmAndRun(Contender... contenders) {
    for (Contender contender : contenders) {
      long end = System.nanoTime() + TimeUnit.SECONDS.toNanos(warmSeconds);
      for (int i = 0; i < 2 || System.nanoTime() - end < 0; i++) {
        double unused = contender.seconds().getAsDouble();
      }
    }
    return run(List.of(contenders));
  }

  List<Timing> run(List<Contender> contenders) {
    double[][] seconds = new double[contenders.size()][turns];
    for (int turn = 0; turn < turns; turn++) {
      for (int i = 0; i < seconds.length; i++) {
        seconds[i][turn] = contenders.get(i).seconds().getAsDouble();
      }
    }
    return IntStream.range(0, seconds.length)
        .mapToObj(i -> Timing.of(contenders.get(i).name(), seconds[i]))
        .toList();
  }
}
