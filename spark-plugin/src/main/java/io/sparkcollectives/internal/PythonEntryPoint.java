package io.sparkcollectives.internal;

import io.sparkcollectives.LocalGroup;
import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.internal.conf.Settings;
import io.sparkcollectives.internal.coordinator.OutputQueue;
import io.sparkcollectives.internal.driver.DriverRuntime;
import io.sparkcollectives.internal.python.LocalGroupServer;
import io.sparkcollectives.internal.python.PythonRank;
import io.sparkcollectives.internal.sql.OperatorBuilder;
import io.sparkcollectives.internal.sql.RankValues;
import io.sparkcollectives.internal.sql.ShardBody;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.SparkContext;
import org.apache.spark.api.python.PythonFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.StructType;

/** All that the Python package calls in this JVM, beside the public {@link Reduction}. */
public final class PythonEntryPoint {
  private final OperatorBuilder operators;

  private PythonEntryPoint(OperatorBuilder operators) {
    this.operators = operators;
  }

  /** Serves Python's {@code LocalGroup}. The arguments are a size, then settings and values. */
  public static void main(String[] arguments) {
    Map<String, String> settings = new HashMap<>();
    for (int i = 1; i < arguments.length; i += 2) {
      settings.put(arguments[i], arguments[i + 1]);
    }
    LocalGroupServer.serve(
        function -> LocalGroup.run(Integer.parseInt(arguments[0]), settings, function));
  }

  public static PythonEntryPoint on(Dataset<?> input) {
    return new PythonEntryPoint(OperatorBuilder.on(input));
  }

  public PythonEntryPoint withRanks(int ranks) {
    return new PythonEntryPoint(operators.withRanks(ranks));
  }

  public PythonEntryPoint withTimeout(Duration timeout) {
    return new PythonEntryPoint(operators.withTimeout(timeout));
  }

  public PythonEntryPoint withCheckpointDir(String path) {
    return new PythonEntryPoint(operators.withCheckpointDir(path));
  }

  public PythonEntryPoint withFunctionName(String name) {
    return new PythonEntryPoint(operators.withFunctionName(name));
  }

  public PythonEntryPoint balanced() {
    return new PythonEntryPoint(operators.balanced());
  }

  public Dataset<Row> allReduce(List<Reduction> reductions) {
    return operators.allReduce(reductions);
  }

  public Dataset<Row> withAllReduce(List<Reduction> reductions) {
    return operators.withAllReduce(reductions);
  }

  public Dataset<Row> allGather() {
    return operators.allGather();
  }

  public Dataset<Row> mapRanks(
      List<Dataset<?>> others, StructType schema, PythonFunction function, String timeZone) {
    PythonRank.checkOutput(schema, timeZone);
    return operators.mapShards(others, schema, bodyOf(function, schema, timeZone));
  }

  public RankValues run(List<Dataset<?>> others, PythonFunction function, String timeZone) {
    return operators.runForBytes(others, bodyOf(function, RankValues.PIECES, timeZone));
  }

  private ShardBody bodyOf(PythonFunction function, StructType schema, String timeZone) {
    Settings settings = operators.settings();
    return (rank, shards) -> PythonRank.start(rank, shards, function, schema, timeZone, settings);
  }

  public static OutputQueue output(SparkContext context) {
    return DriverRuntime.of(context).coordinator().output();
  }
}
