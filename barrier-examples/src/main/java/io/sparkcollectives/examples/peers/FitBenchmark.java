package io.sparkcollectives.examples.peers;

import static org.apache.spark.sql.functions.col;

import io.sparkcollectives.examples.cli.Options;
import io.sparkcollectives.examples.cli.Report;
import io.sparkcollectives.examples.input.Features;
import io.sparkcollectives.examples.input.Input;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.ml.functions;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * An estimator's whole {@code fit} beside MLlib's, on the same cached vectors. They are in a
 * partition for each core, as MLlib wants them.
 *
 * @param <M> the model
 */
abstract class FitBenchmark<M> implements Benchmark {
  /** MLlib is slow, and so warms up on a few rows. */
  private static final int PEER_WARMING_ROWS = 2000;

  private final Input input;
  private final int copies;
  private final Optional<Integer> partitions;
  private final Optional<Integer> peerTurns;
  private final Optional<String> peerMaster;

  FitBenchmark(Options options) {
    input = new Input(options);
    copies = options.integer("--copies", 1).orElse(1);
    partitions = options.integer("--cached-partitions", 1);
    peerTurns = options.integer("--peer-turns", 0);
    peerMaster = options.text("--peer-master");
  }

  /** Names the row of the table. */
  abstract String work();

  abstract M fitOurs(Dataset<Row> rows, int ranks);

  abstract M fitMllib(Dataset<Row> rows);

  /** Throws unless ours is as good a model, and returns a sentence that says how good. */
  abstract String compare(M ours, M mllib);

  /** Returns an array of doubles as {@link Features#VALUES}, and any other columns for the fit. */
  Dataset<Row> read(SparkSession spark) throws IOException {
    return input
        .read(spark, new Report(System.err, System.err, false))
        .rows()
        .select(Features.VALUES);
  }

  @Override
  public final void run(SparkSession spark, int ranks, Harness harness) throws IOException {
    List<M> models = new ArrayList<>();
    Dataset<Row> rows = cache(spark, partitions);
    String title = "%d rows, ranks: %d".formatted(rows.count(), ranks);
    Timing ours =
        harness.warmAndRun(contender(Timing.OURS, rows, all -> fitOurs(all, ranks), models)).get(0);
    M ourModel = models.get(models.size() - 1);
    if (peerTurns.equals(Optional.of(0))) {
      new TimingTable(title).add(work(), List.of(ours));
      rows.unpersist(true);
      return;
    }

    if (peerMaster.isPresent() || partitions.isPresent()) {
      rows.unpersist(true);
      rows =
          cache(peerMaster.map(master -> restart(spark, master)).orElse(spark), Optional.empty());
    }
    Dataset<Row> few =
        rows.sample(Math.min(1, (double) PEER_WARMING_ROWS / rows.count()), 0).cache();
    M unused = fitMllib(few);
    few.unpersist(true);
    Timing mllib =
        new Harness(peerTurns.orElse(harness.turns()), 0)
            .run(List.of(contender("MLlib", rows, this::fitMllib, models)))
            .get(0);
    new TimingTable(title).add(work(), List.of(ours, mllib));
    System.out.println("\n" + compare(ourModel, models.get(models.size() - 1)));
    rows.unpersist(true);
    if (peerMaster.isPresent()) {
      rows.sparkSession().stop();
    }
  }

  private Harness.Contender contender(
      String name, Dataset<Row> rows, Function<Dataset<Row>, M> fit, List<M> models) {
    return Harness.Contender.timing(name, () -> models.add(fit.apply(rows)));
  }

  private Dataset<Row> cache(SparkSession spark, Optional<Integer> count) throws IOException {
    Dataset<Row> rows =
        read(spark)
            .repartition(count.orElse(spark.sparkContext().defaultParallelism()))
            .withColumn(Features.VALUES, functions.array_to_vector(col(Features.VALUES)));
    rows = (copies == 1 ? rows : repeated(rows, copies)).cache();
    long unused = rows.count();
    return rows;
  }

  /** Repeats each partition as a whole, so that no compression finds the copies. */
  private static Dataset<Row> repeated(Dataset<Row> rows, int times) {
    JavaRDD<Row> all =
        rows.javaRDD()
            .glom()
            .flatMap(
                part -> Collections.nCopies(times, part).stream().flatMap(List::stream).iterator());
    return rows.sparkSession().createDataFrame(all, rows.schema());
  }

  /** Executors with a GPU each often have few cores, and MLlib should have all. */
  private static SparkSession restart(SparkSession spark, String master) {
    spark.stop();
    // The builder would add the system properties again, and with them what is removed.
    SparkContext.getOrCreate(
        Peers.settings()
            .setMaster(master)
            .remove("spark.plugins")
            .remove("spark.executor.resource.gpu.amount")
            .remove("spark.task.resource.gpu.amount"));
    return SparkSession.builder().getOrCreate();
  }
}
