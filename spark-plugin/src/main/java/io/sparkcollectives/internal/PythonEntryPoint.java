package io.sparkcollectives.internal;

import static io.sparkcollectives.internal.OperatorDescription.malformed;
import static io.sparkcollectives.internal.OperatorDescription.require;

import io.sparkcollectives.LocalGroup;
import io.sparkcollectives.api.LocalFunction;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.internal.OperatorDescription.GroupOptions;
import io.sparkcollectives.internal.conf.Settings;
import io.sparkcollectives.internal.coordinator.OutputQueue;
import io.sparkcollectives.internal.driver.DriverRuntime;
import io.sparkcollectives.internal.python.LocalGroupServer;
import io.sparkcollectives.internal.python.PythonRank;
import io.sparkcollectives.internal.sql.OperatorBuilder;
import io.sparkcollectives.internal.sql.RankValues;
import io.sparkcollectives.internal.sql.ShardBody;
import io.sparkcollectives.internal.torch.TrainingRank;
import java.time.Duration;
import java.time.format.DateTimeParseException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.spark.SparkContext;
import org.apache.spark.api.python.PythonFunction;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** All that the Python package calls in this JVM. An instance is one operator, as described. */
public final class PythonEntryPoint {
  /** The release. The Python package must be of the same. */
  public static final String VERSION = "0.1.0";

  private final OperatorDescription description;
  private final OperatorBuilder operators;
  private final List<Dataset<?>> others;
  private final List<Column> expressions;
  private final @Nullable PythonFunction function;
  private final String timeZone;

  /** The description is an {@link OperatorDescription} in JSON. */
  public PythonEntryPoint(
      String description,
      List<Dataset<?>> inputs,
      List<Column> expressions,
      @Nullable PythonFunction function) {
    this.description = OperatorDescription.parse(description);
    require(!inputs.isEmpty(), "it has no input");
    this.operators =
        withOptions(OperatorBuilder.on(inputs.get(0)), this.description.options())
            .withFunctionName(this.description.functionName());
    this.others = inputs.subList(1, inputs.size());
    this.expressions = expressions;
    this.function = function;
    this.timeZone = inputs.get(0).sparkSession().conf().get("spark.sql.session.timeZone");
  }

  /**
   * Serves Python's {@code LocalGroup}, or after {@code --training} its {@code TorchDistributor}'s
   * local mode. The arguments are a size, then settings and values.
   */
  public static void main(String[] arguments) {
    int first = arguments[0].equals("--training") ? 1 : 0;
    Map<String, String> settings = new HashMap<>();
    for (int i = first + 1; i < arguments.length; i += 2) {
      settings.put(arguments[i], arguments[i + 1]);
    }
    Consumer<LocalFunction<Boolean>> group =
        function -> LocalGroup.run(Integer.parseInt(arguments[first]), settings, function);
    if (first == 0) {
      LocalGroupServer.serve(group);
    } else {
      LocalGroupServer.serve(group, TrainingRank::runLocally);
    }
  }

  public static void checkVersion(String ofPython) {
    if (!VERSION.equals(ofPython)) {
      throw new IllegalArgumentException(
          "The Python package is spark-collectives %s, and the jar is %s. Use one release for both."
              .formatted(ofPython, VERSION));
    }
  }

  public static OutputQueue output(SparkContext context) {
    return DriverRuntime.of(context).coordinator().output();
  }

  /** Returns the result of a lazy operator. */
  public Dataset<Row> frame() {
    return switch (description.operator()) {
      case ALL_REDUCE -> operators.allReduce(reductions());
      case WITH_ALL_REDUCE -> operators.withAllReduce(reductions());
      case ALL_GATHER -> operators.allGather();
      case MAP_RANKS -> mapRanks();
      case RUN -> throw malformed("run gives no DataFrame");
    };
  }

  /** Runs the function now. */
  public RankValues values() {
    require(description.operator() == OperatorDescription.Name.RUN, "only run gives values");
    return operators.runForBytes(others, bodyOf(RankValues.PIECES));
  }

  private static OperatorBuilder withOptions(OperatorBuilder plain, GroupOptions options) {
    OperatorBuilder builder = options.balanced() ? plain.balanced() : plain;
    if (options.ranks() != null) {
      builder = builder.withRanks(options.ranks());
    }
    if (options.timeout() != null) {
      try {
        builder = builder.withTimeout(Duration.parse(options.timeout()));
      } catch (DateTimeParseException e) {
        throw malformed("the timeout is no duration");
      }
    }
    if (options.checkpointDir() != null) {
      builder = builder.withCheckpointDir(options.checkpointDir());
    }
    return builder;
  }

  private List<Reduction> reductions() {
    return description.reductions().stream().map(each -> each.toReduction(expressions)).toList();
  }

  private Dataset<Row> mapRanks() {
    StructType schema = description.outputSchema();
    PythonRank.checkOutput(schema, timeZone);
    return operators.mapShards(others, schema, bodyOf(schema));
  }

  private ShardBody bodyOf(StructType schema) {
    // The body is sent to the executors, so it must not capture this object.
    PythonFunction task = function;
    if (task == null) {
      throw malformed("it has no function");
    }
    String zone = timeZone;
    Settings settings = operators.settings();
    if (description.options().training()) {
      return (ShardBody.LendingGpu)
          (rank, shards) -> TrainingRank.start(rank, shards, task, schema, zone, settings);
    }
    return (rank, shards) -> PythonRank.start(rank, shards, task, schema, zone, settings);
  }
}
