package io.sparkcollectives;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.api.RankFunction;
import io.sparkcollectives.api.RankFunction2;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.api.ValueFunction;
import io.sparkcollectives.api.ValueFunction2;
import io.sparkcollectives.internal.sql.FunctionNames;
import io.sparkcollectives.internal.sql.OperatorBuilder;
import java.io.Serializable;
import java.time.Duration;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * A Dataset whose rows are divided among the ranks of one stage. It is immutable, holds no data,
 * and may be used by several threads.
 *
 * <p>If the Dataset has as many partitions as there are ranks, rank r gets partition r. Otherwise
 * its rows are spread round-robin. A rank with no rows still takes part.
 *
 * <p>But for {@link #run}, results are lazy, ordinary Datasets. Each query over one runs the stage
 * again, unless it is cached, and no filter or limit on it changes what the ranks see. Rows come
 * out only after all ranks have finished without error.
 *
 * <p>Each operator checks on the driver, before any task starts, that the stage can run: that the
 * plugin is on, and that there can be a task slot for every rank.
 *
 * <p>Like a Dataset it is serializable, because a function in spark-shell captures all values of a
 * line if it uses one. It works only on the driver.
 */
public final class RankedDataset implements Serializable {
  private static final long serialVersionUID = 1L;

  private final transient @Nullable OperatorBuilder operators;

  RankedDataset(OperatorBuilder operators) {
    this.operators = operators;
  }

  private OperatorBuilder operators() {
    if (operators == null) {
      throw new IllegalStateException(
          "A RankedDataset works only on the driver. In a rank's function, use its Communicator.");
    }
    return operators;
  }

  private OperatorBuilder operatorsFor(Serializable function) {
    return operators().withFunctionName(FunctionNames.of(requireNonNull(function, "function")));
  }

  /**
   * Returns the same rows for this number of ranks. All of them need a task slot at once.
   *
   * @throws IllegalArgumentException if {@code ranks} is less than 1
   */
  public RankedDataset ranks(int ranks) {
    return new RankedDataset(operators().withRanks(ranks));
  }

  /**
   * Returns the same rows with another wait for a live rank that is late, in place of {@code
   * spark.collectives.timeout}.
   *
   * @throws IllegalArgumentException if {@code timeout} is not positive
   */
  public RankedDataset timeout(Duration timeout) {
    return new RankedDataset(operators().withTimeout(requireNonNull(timeout, "timeout")));
  }

  /**
   * Returns the same rows, spread so that the ranks' counts differ by at most one, however the
   * input is partitioned. Every row is shuffled, but for {@link #allReduce}, whose result is the
   * same.
   */
  public RankedDataset balanced() {
    return new RankedDataset(operators().balanced());
  }

  /**
   * Returns the same rows, for a function whose {@link Communicator#checkpoint}s are also kept in a
   * directory. A later job with the same directory and number of ranks restores the last of them.
   * Only one job at a time may use it.
   *
   * @param path on a Hadoop file system that the driver and all executors can reach
   * @throws IllegalArgumentException if there is no such file system
   */
  public RankedDataset checkpointDir(String path) {
    return new RankedDataset(operators().withCheckpointDir(requireNonNull(path, "path")));
  }

  /**
   * Returns one row, which has each reduction over all rows: element by element for arrays and
   * vectors. Only the columns that the reductions use are read, and rows are never shuffled.
   *
   * <p>Column names resolve as in Spark SQL, which throws its {@code AnalysisException} for one
   * that does not.
   *
   * @throws IllegalArgumentException if there are no reductions, two have the same name, or a
   *     column's type cannot be reduced
   */
  public Dataset<Row> allReduce(Reduction... reductions) {
    return operators().allReduce(List.of(reductions));
  }

  /**
   * Returns the input rows with the results of {@link #allReduce} as added columns. Partition r
   * holds the rows of rank r.
   *
   * @throws IllegalArgumentException as {@link #allReduce} does, and if a reduction has the name of
   *     an input column
   */
  public Dataset<Row> withAllReduce(Reduction... reductions) {
    return operators().withAllReduce(List.of(reductions));
  }

  /**
   * Returns a partition for each rank, each of which holds every row, in rank order. Any schema and
   * any row counts will do, but all rows must fit on each rank's device.
   */
  public Dataset<Row> allGather() {
    return operators().allGather();
  }

  /**
   * Runs a function on all ranks at once. Partition r of the result holds what rank r returned.
   *
   * <p>Values are of the types that {@code createDataFrame} takes, and an array column also takes a
   * {@link List} or a Java array, primitive or not. Each row is copied as it is taken, so the
   * function may reuse it. A row that does not fit {@code schema} fails the job.
   *
   * @throws IllegalArgumentException if the function cannot be serialized
   */
  public Dataset<Row> mapRanks(StructType schema, RankFunction function) {
    return operatorsFor(function)
        .mapRanks(List.of(), schema, (comm, shards) -> function.call(comm, shards.get(0)));
  }

  /**
   * Is {@link #mapRanks(StructType, RankFunction)} with a schema like {@code "x double, n int"}.
   */
  public Dataset<Row> mapRanks(String schema, RankFunction function) {
    return mapRanks(StructType.fromDDL(requireNonNull(schema, "schema")), function);
  }

  /** Is {@link #mapRanks(Dataset, StructType, RankFunction2)} with the schema as text. */
  public Dataset<Row> mapRanks(Dataset<?> other, String schema, RankFunction2 function) {
    return mapRanks(other, StructType.fromDDL(requireNonNull(schema, "schema")), function);
  }

  /**
   * Runs a function over two inputs, such as training and validation rows. Each is divided among
   * the ranks by itself. In all else this is {@link #mapRanks(StructType, RankFunction)}.
   *
   * @throws IllegalArgumentException if the function cannot be serialized
   * @throws UnsupportedOperationException if {@code other} is streaming, or comes from Spark
   *     Connect
   */
  public Dataset<Row> mapRanks(Dataset<?> other, StructType schema, RankFunction2 function) {
    return operatorsFor(function)
        .mapRanks(
            List.of(requireNonNull(other, "other")),
            schema,
            (comm, shards) -> function.call(comm, shards.get(0), shards.get(1)));
  }

  /**
   * Runs a function on all ranks now, and returns its values in rank order. It runs again only if
   * the stage is retried, and all values are of one run.
   *
   * <p>Values pass through Spark's serializer. Each may take up to 2 GiB, and all together half of
   * the driver's heap.
   *
   * @throws IllegalArgumentException if the function cannot be serialized
   */
  public <T extends @Nullable Object> List<T> run(ValueFunction<T> function) {
    return operatorsFor(function)
        .run(List.of(), (comm, shards) -> function.call(comm, shards.get(0)));
  }

  /** Is {@link #run(ValueFunction)} over two inputs, each divided among the ranks by itself. */
  public <T extends @Nullable Object> List<T> run(Dataset<?> other, ValueFunction2<T> function) {
    return operatorsFor(function)
        .run(
            List.of(requireNonNull(other, "other")),
            (comm, shards) -> function.call(comm, shards.get(0), shards.get(1)));
  }
}
