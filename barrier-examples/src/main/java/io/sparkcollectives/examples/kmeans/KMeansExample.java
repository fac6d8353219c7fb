package io.sparkcollectives.examples.kmeans;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.RankFunction;
import io.sparkcollectives.examples.cli.Example;
import io.sparkcollectives.examples.cli.ExampleException;
import io.sparkcollectives.examples.cli.Options;
import io.sparkcollectives.examples.cli.ProgressLog;
import io.sparkcollectives.examples.cli.RanksOption;
import io.sparkcollectives.examples.cli.Report;
import io.sparkcollectives.examples.input.Features;
import io.sparkcollectives.examples.input.Input;
import io.sparkcollectives.internal.linalg.Blas;
import io.sparkcollectives.internal.linalg.FeatureMatrix;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** Runs {@link KMeans} in one stage. */
public final class KMeansExample implements Example {
  private static final StructType RESULT =
      StructType.fromDDL(
          "backend string, ranks int, iterations int, moved long, cost double, sizes array<long>,"
              + " centers array<double>");

  private final Input input;
  private final RanksOption requestedRanks;
  private final InitialCenters startingRows;
  private final int maxIterations;
  private final int checkpointEvery;
  private final Optional<String> checkpointDir;

  public KMeansExample(Options options) {
    input = new Input(options);
    requestedRanks = new RanksOption(options);
    startingRows = new InitialCenters(options);
    maxIterations = options.integer("--iterations", 1).orElse(300);
    checkpointEvery = options.integer("--checkpoint-every", 0).orElse(10);
    checkpointDir = options.text("--checkpoint-dir");
  }

  @Override
  public void run(SparkSession spark, Report report) throws IOException {
    Features features = input.read(spark, report);
    double[][] start = startingRows.fetch(features, report);

    RankedDataset ranks = Collectives.on(features.rows().select(Features.VALUES));
    ranks = checkpointDir.map(ranks::checkpointDir).orElse(ranks);
    Row result;
    try (ProgressLog progress = new ProgressLog(spark, report)) {
      result =
          requestedRanks
              .apply(ranks)
              .mapRanks(RESULT, fit(start, maxIterations, checkpointEvery, progress.lines()))
              .first();
    }
    show(result, report);
  }

  private static RankFunction fit(
      double[][] start, int maxIterations, int checkpointEvery, ProgressLog.Lines progress) {
    return (comm, shard) -> {
      Consumer<KMeans.Model> log =
          round -> {
            if (comm.rank() == 0) {
              progress.add(
                  "iteration %d: cost %s, %d rows moved"
                      .formatted(round.iterations(), Report.number(round.cost()), round.moved()));
            }
          };
      KMeans.Model model;
      try (Blas blas = Blas.of(comm);
          FeatureMatrix rows = FeatureMatrix.load(blas, shard)) {
        model = KMeans.fit(comm, rows, start, maxIterations, checkpointEvery, log);
      }
      Row row =
          RowFactory.create(
              comm.backend().name(),
              comm.size(),
              model.iterations(),
              model.moved(),
              model.cost(),
              model.sizes(),
              Stream.of(model.centers()).flatMapToDouble(Arrays::stream).toArray());
      return comm.rank() == 0 ? List.of(row).iterator() : Collections.emptyIterator();
    };
  }

  private static void show(Row result, Report report) {
    double cost = result.<Double>getAs("cost");
    if (!Double.isFinite(cost)) {
      throw new ExampleException("The squared distances overflow a double. Scale the input down.");
    }
    int iterations = result.<Integer>getAs("iterations");
    long moved = result.<Long>getAs("moved");
    List<Long> sizes = result.getList(result.fieldIndex("sizes"));
    List<Double> flat = result.getList(result.fieldIndex("centers"));
    int width = flat.size() / sizes.size();
    List<List<Double>> centers = new ArrayList<>();
    List<List<String>> table = new ArrayList<>(List.of(List.of("cluster", "rows", "center")));
    for (int cluster = 0; cluster < sizes.size(); cluster++) {
      List<Double> center = flat.subList(cluster * width, (cluster + 1) * width);
      String values = Report.list(center.stream().map(x -> Report.number(x, 4)).toList());
      table.add(List.of("" + cluster, "" + sizes.get(cluster), values));
      centers.add(center);
    }

    report.group(result.getAs("backend"), result.<Integer>getAs("ranks"));
    report.table(table);
    report.line(
        "Iterations: %d (%s)"
            .formatted(
                iterations,
                moved == 0
                    ? "converged"
                    : "stopped by --iterations; the last moved " + moved + " rows"));
    if (sizes.contains(0L)) {
      report.line(
          "Empty clusters, whose centers stayed where they were: "
              + Collections.frequency(sizes, 0L));
    }
    report.line("Cost: " + Report.number(cost));
    report
        .field("rows", sizes.stream().mapToLong(size -> size).sum())
        .field("iterations", iterations)
        .field("converged", moved == 0)
        .field("cost", cost)
        .field("sizes", sizes)
        .field("centers", centers);
  }
}
