package io.sparkcollectives.internal.ml;

import static java.util.Objects.requireNonNull;
import static org.apache.spark.sql.functions.col;

import io.sparkcollectives.internal.linalg.Blas;
import io.sparkcollectives.internal.linalg.FeatureMatrix;
import io.sparkcollectives.internal.sql.OperatorBuilder;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.param.shared.HasWeightCol;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataTypes;
import org.jspecify.annotations.Nullable;
import scala.Option;

/**
 * The one job of an estimator's {@code fit}: it loads and checks the rows, and runs a function over
 * them on all ranks.
 *
 * <p>MLlib checks its input with functions in the query, which would take it apart into rows. Here
 * the ranks check what they have loaded, and only if that is bad is MLlib asked for its error.
 */
public final class Fit {
  /** What all ranks do. */
  public interface Trainer<T> extends Serializable {
    /**
     * Returns the result, of which only rank 0's is used. Java serializes it.
     *
     * @param rows finite, of at least one feature, and at least one on some rank
     */
    T train(FeatureMatrix rows) throws Exception;
  }

  private record FitOutcome<T>(@Nullable T value, @Nullable String refusal)
      implements Serializable {}

  private final Dataset<?> dataset;
  private final String name;
  private final int ranks;
  private final List<Column> columns = new ArrayList<>();
  private final List<ColumnCheck> checks = new ArrayList<>();
  private Runnable explain = () -> {};

  /** Starts an estimator's fit to a column of vectors or arrays. */
  public Fit(Params estimator, Dataset<?> dataset, String features) {
    this.dataset = dataset;
    this.name = estimator.getClass().getSimpleName() + ".fit";
    Option<Object> chosen = estimator.get(estimator.getParam("ranks"));
    this.ranks = chosen.isDefined() ? (Integer) chosen.get() : 0;
    Column column = col(features);
    if (dataset.select(column).schema().apply(0).dataType() instanceof ArrayType array
        && !array.elementType().equals(DataTypes.DoubleType)) {
      column = column.cast("array<double>");
    }
    columns.add(column.as("features"));
  }

  /** Returns whether an estimator or a model has a column of weights. */
  public static boolean isWeighted(HasWeightCol params) {
    return params.isDefined(params.weightCol()) && !params.getWeightCol().isEmpty();
  }

  /** Loads a numeric column beside the features. Blocks number them in this order, from 0. */
  public Fit column(String column, ColumnCheck check) {
    columns.add(col(column).cast("double").as(check.role()));
    checks.add(check);
    return this;
  }

  /** Names what throws MLlib's error for bad rows, as MLlib's own {@code fit} does. */
  public Fit onInvalidInput(Runnable throwMllibError) {
    explain = throwMllibError;
    return this;
  }

  /** Returns rank 0's result. */
  public <T> T run(Trainer<T> trainer) {
    OperatorBuilder input =
        OperatorBuilder.on(dataset.select(columns.toArray(Column[]::new))).withFunctionName(name);
    byte[] bytes =
        (ranks > 0 ? input.withRanks(ranks) : input)
            .run(List.of(), onRanks(trainer, List.copyOf(checks)))
            .get(0);
    @SuppressWarnings("unchecked") // It is a copy of what the trainer returned.
    FitOutcome<T> outcome = JavaSerialization.read(bytes, FitOutcome.class);
    if (outcome.refusal != null) {
      explain.run();
      throw new IllegalArgumentException(outcome.refusal);
    }
    return requireNonNull(outcome.value);
  }

  private static OperatorBuilder.AnyValueFunction<byte[]> onRanks(
      Trainer<?> trainer, List<ColumnCheck> checks) {
    return (comm, shards) -> {
      FitOutcome<?> outcome;
      try (Blas blas = Blas.of(comm);
          FeatureMatrix rows = InputChecks.load(blas, shards.get(0), checks)) {
        outcome = new FitOutcome<>(trainer.train(rows), null);
      } catch (InvalidInputException e) {
        outcome = new FitOutcome<>(null, e.getMessage());
      }
      return comm.rank() == 0 ? JavaSerialization.write(outcome) : new byte[0];
    };
  }
}
