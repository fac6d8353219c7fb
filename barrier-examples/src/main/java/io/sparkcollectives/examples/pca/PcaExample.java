package io.sparkcollectives.examples.pca;

import static io.sparkcollectives.examples.input.Features.VALUES;
import static java.util.stream.Collectors.joining;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.examples.cli.Example;
import io.sparkcollectives.examples.cli.ExampleException;
import io.sparkcollectives.examples.cli.Options;
import io.sparkcollectives.examples.cli.RanksOption;
import io.sparkcollectives.examples.cli.Report;
import io.sparkcollectives.examples.cli.UsageException;
import io.sparkcollectives.examples.input.Features;
import io.sparkcollectives.examples.input.Input;
import io.sparkcollectives.internal.linalg.Blas;
import io.sparkcollectives.internal.linalg.FeatureMatrix;
import io.sparkcollectives.internal.ml.pca.Covariance;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** Finds the {@link Covariance} on the ranks and its axes on the driver, as the estimator does. */
public final class PcaExample implements Example {
  /** The driver's time grows with the cube of this. */
  private static final int MAX_FEATURES = 1024;

  private static final int WEIGHTS_SHOWN = 3;
  private static final StructType RESULT =
      StructType.fromDDL("backend string, ranks int, mean array<double>, covariance array<double>");

  private final Input input;
  private final RanksOption requestedRanks;
  private final int components;

  public PcaExample(Options options) {
    input = new Input(options);
    requestedRanks = new RanksOption(options);
    components =
        options
            .integer("--components", 1)
            .orElseThrow(() -> new UsageException("pca needs --components, how many to find."));
  }

  @Override
  public void run(SparkSession spark, Report report) throws IOException {
    Features features = input.read(spark, report);
    int width = features.names().size();
    checkSize(features.count(), width);
    RankedDataset rows = Collectives.on(features.rows().select(VALUES));
    RankedDataset ranks = requestedRanks.apply(rows);

    Row result = ranks.mapRanks(RESULT, PcaExample::covariance).first();
    double[] mean = Features.unbox(result.getList(result.fieldIndex("mean")));
    Covariance covariance =
        new Covariance(mean, Features.unbox(result.getList(result.fieldIndex("covariance"))));

    report.group(result.getAs("backend"), result.<Integer>getAs("ranks"));
    report.field("rows", features.count()).field("mean", mean);
    show(
        PrincipalComponent.first(components, covariance, features.names()),
        features.names(),
        report);
  }

  private static Iterator<Row> covariance(Communicator comm, Shard shard) {
    try (Blas blas = Blas.of(comm);
        FeatureMatrix rows = FeatureMatrix.load(blas, shard)) {
      Covariance found = Covariance.of(rows);
      Row row = RowFactory.create(comm.backend().name(), comm.size(), found.mean(), found.packed());
      return comm.rank() == 0 ? List.of(row).iterator() : Collections.emptyIterator();
    }
  }

  private void checkSize(long rows, int width) {
    if (width > MAX_FEATURES) {
      throw new ExampleException(
          "The input has %d features, but this example takes at most %d. Use fewer."
              .formatted(width, MAX_FEATURES));
    }
    if (rows < 2) {
      throw new ExampleException("The input has only one row, and a variance needs two.");
    }
    if (components > Math.min(rows, width)) {
      throw new ExampleException(
          "--components is %d, but %d rows of %d features have at most %d."
              .formatted(components, rows, width, Math.min(rows, width)));
    }
  }

  private static void show(List<PrincipalComponent> found, List<String> names, Report report) {
    List<List<String>> table = new ArrayList<>();
    table.add(List.of("component", "variance", "ratio", "largest weights"));
    for (PrincipalComponent each : found) {
      table.add(
          List.of(
              "" + table.size(),
              Report.number(each.variance(), 7),
              String.format(Locale.ROOT, "%.8f", each.ratio()),
              largestWeights(each.axis(), names)));
    }
    report.table(table);
    double explained = found.stream().mapToDouble(PrincipalComponent::ratio).sum();
    report.line("Variance explained: " + Report.number(100 * explained, 6) + "%");
    report
        .field("explainedVarianceRatio", found.stream().map(PrincipalComponent::ratio).toList())
        .field("explainedVariance", found.stream().map(PrincipalComponent::variance).toList())
        .field("components", found.stream().map(PrincipalComponent::axis).toList());
  }

  private static String largestWeights(double[] axis, List<String> names) {
    return IntStream.range(0, axis.length)
        .boxed()
        .sorted(Comparator.comparingDouble(i -> -Math.abs(axis[i])))
        .limit(WEIGHTS_SHOWN)
        .map(i -> String.format(Locale.ROOT, "%s %+.3f", names.get(i), axis[i]))
        .collect(joining(", "));
  }
}
