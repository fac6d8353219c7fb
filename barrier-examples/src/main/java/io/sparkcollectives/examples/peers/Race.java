package io.sparkcollectives.examples.peers;

import java.io.Serializable;
import java.util.List;
import java.util.function.DoubleSupplier;
import java.util.stream.IntStream;

/** Times contenders in turns, so that a machine's moods hit all alike. */
record Race(int turns) implements Serializable {
  /** Each contender warms up for this long, and at least twice. */
  private static final double WARM_SECONDS = 5;

  private static final int MAX_WARM_UPS = 200;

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
  }

  List<Timing> warmAndRun(Contender... contenders) {
    for (Contender contender : contenders) {
      long end = System.nanoTime() + (long) (WARM_SECONDS * 1e9);
      for (int i = 0; i < 2 || (i < MAX_WARM_UPS && System.nanoTime() - end < 0); i++) {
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
