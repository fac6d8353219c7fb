package io.sparkcollectives.internal.sql;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.internal.checkpoint.CheckpointLocation;
import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.common.Formatting;
import io.sparkcollectives.internal.conf.Settings;
import io.sparkcollectives.internal.driver.DriverRuntime;
import io.sparkcollectives.internal.scheduling.AvailableSlots;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.io.OutputStream;
import java.io.Serializable;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.OptionalInt;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Checks an operator's arguments on the driver, and makes the Dataset that is its result. */
public final class OperatorBuilder {
  /** A user's function over one shard of each input. */
  @FunctionalInterface
  public interface RowFunction extends Serializable {
    Iterator<Row> call(Communicator comm, List<? extends Shard> shards) throws Exception;
  }

  /** The same for a function that returns one value. */
  @FunctionalInterface
  public interface AnyValueFunction<T extends @Nullable Object> extends Serializable {
    T call(Communicator comm, List<? extends Shard> shards) throws Exception;
  }

  private static final Logger LOG = LoggerFactory.getLogger(OperatorBuilder.class);

  private static final int MAX_NAME_CHARS = 200;

  private final Dataset<?> input;
  private OptionalInt ranks = OptionalInt.empty();
  private boolean balanced;
  private @Nullable Duration timeout;
  private @Nullable String checkpointDir;
  private String function = "";

  private OperatorBuilder(Dataset<?> input) {
    this.input = input;
  }

  public static OperatorBuilder on(Dataset<?> input) {
    ClassicDatasets.requireBatch(input);
    return new OperatorBuilder(input);
  }

  /** A builder never changes once it has been returned. */
  private OperatorBuilder with(Consumer<OperatorBuilder> change) {
    OperatorBuilder copy = new OperatorBuilder(input);
    copy.ranks = ranks;
    copy.balanced = balanced;
    copy.timeout = timeout;
    copy.checkpointDir = checkpointDir;
    copy.function = function;
    change.accept(copy);
    return copy;
  }

  public OperatorBuilder withRanks(int ranks) {
    if (ranks < 1) {
      throw new IllegalArgumentException("ranks must be at least 1, got " + ranks);
    }
    return with(copy -> copy.ranks = OptionalInt.of(ranks));
  }

  public OperatorBuilder withTimeout(Duration timeout) {
    if (timeout.isNegative() || timeout.isZero()) {
      throw new IllegalArgumentException("timeout must be positive, got " + timeout);
    }
    return with(copy -> copy.timeout = timeout);
  }

  public OperatorBuilder balanced() {
    return with(copy -> copy.balanced = true);
  }

  public OperatorBuilder withCheckpointDir(String path) {
    String qualified = CheckpointLocation.qualified(path, input.sparkSession().sparkContext());
    return with(copy -> copy.checkpointDir = qualified);
  }

  /** Names the user's function in the UI. */
  public OperatorBuilder withFunctionName(String name) {
    return with(copy -> copy.function = Formatting.cut(name, MAX_NAME_CHARS));
  }

  public Settings settings() {
    return DriverRuntime.of(input.sparkSession().sparkContext()).settings();
  }

  public Dataset<Row> allReduce(List<Reduction> reductions) {
    BoundReductions bound = BoundReductions.alone(input, reductions);
    return plan(new AllReduceOperator(bound.named(), bound.reducer()), List.of(bound.input()));
  }

  public Dataset<Row> withAllReduce(List<Reduction> reductions) {
    BoundReductions bound = BoundReductions.besideInput(input, reductions);
    return plan(
        new WithAllReduceOperator(
            bound.named(), bound.reducer(), input.schema(), bound.input().schema()),
        List.of(bound.input()));
  }

  public Dataset<Row> allGather() {
    return plan(new AllGatherOperator(input.schema()), List.of(input));
  }

  /** Runs a function whose rows are checked against {@code schema} and converted. */
  public Dataset<Row> mapRanks(List<Dataset<?>> others, StructType schema, RowFunction function) {
    return mapShards(
        others,
        schema,
        (rank, shards) ->
            InputBatch.ofRows(
                RowConverter.convert(
                    function.call(rank.communicator(), shards),
                    schema,
                    rank.communicator().rank())));
  }

  /** Runs a body over this input and {@code others}. Its rows are trusted to fit {@code schema}. */
  public Dataset<Row> mapShards(List<Dataset<?>> others, StructType schema, ShardBody body) {
    // Spark refuses the types that no Dataset may have, such as varchar.
    input.sparkSession().createDataFrame(List.<Row>of(), requireNonNull(schema, "schema"));
    List<Dataset<?>> inputs = checkedInputs(others, body, "mapRanks");
    return plan(new MapRanksOperator(schemasOf(inputs), schema, body), inputs);
  }

  /** Runs a function now, and returns the ranks' values. */
  @SuppressWarnings("unchecked") // They are copies of what the function returned.
  public <T extends @Nullable Object> List<T> run(
      List<Dataset<?>> others, AnyValueFunction<T> function) {
    return (List<T>)
        SerializedValues.read(
            runForBytes(
                others,
                (rank, shards) ->
                    SerializedValues.write(function.call(rank.communicator(), shards))));
  }

  /** Runs a body now. Each of its rows is a binary, the next 16 MiB of its rank's value. */
  public RankValues runForBytes(List<Dataset<?>> others, ShardBody body) {
    List<Dataset<?>> inputs = checkedInputs(others, body, "run");
    RunOperator operator = new RunOperator(schemasOf(inputs), body);
    List<byte[]> firstPieces =
        plan(operator, inputs).collectAsList().stream().map(row -> row.<byte[]>getAs(0)).toList();
    return new RankValues(operator.shuffles(), firstPieces);
  }

  private List<Dataset<?>> checkedInputs(List<Dataset<?>> others, ShardBody body, String operator) {
    others.forEach(ClassicDatasets::requireBatch);
    requireSerializable(body, operator);
    return Stream.concat(Stream.of(input), others.stream()).toList();
  }

  private static List<StructType> schemasOf(List<Dataset<?>> inputs) {
    return inputs.stream().map(Dataset::schema).toList();
  }

  /** Spark would find out only when it reaches the stage, after computing its input. */
  private static void requireSerializable(ShardBody body, String operator) {
    try (ObjectOutputStream out = new ObjectOutputStream(OutputStream.nullOutputStream())) {
      out.writeObject(body);
    } catch (IOException e) {
      throw new IllegalArgumentException(
          "The function given to %s cannot be sent to the executors: %s. Let it capture only serializable values; using a field captures the whole object."
              .formatted(operator, e),
          e);
    }
  }

  private Dataset<Row> plan(CollectiveOperator operator, List<Dataset<?>> inputs) {
    AvailableSlots slots = DriverRuntime.of(input.sparkSession().sparkContext()).slots();
    int size = ranks.orElseGet(slots::defaultRanks);
    slots.checkPossible(size);
    if (operator.runsFunction() && !balanced && size > 1) {
      for (Dataset<?> each : inputs) {
        KeyedInputs.warningFor(each, size).ifPresent(LOG::warn);
      }
    }
    CollectiveStrategy.addTo(input.sparkSession());
    String directory = operator.runsFunction() ? checkpointDir : null;
    List<Boolean> keyed =
        inputs.stream().map(each -> KeyedInputs.matchesRanks(each, size)).toList();
    return ClassicDatasets.ofPlan(
        input,
        CollectivePlan.of(
            new StageSpec(operator, size, balanced, keyed, timeout, directory, function), inputs));
  }
}
