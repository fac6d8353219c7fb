package io.sparkcollectives.internal.sql;

import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.internal.shard.AllReduceRows;
import io.sparkcollectives.internal.sql.rdd.ScalaSeqs;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.ExprId;
import org.apache.spark.sql.functions;
import org.jspecify.annotations.Nullable;

/**
 * Reductions whose columns Spark's analyzer has resolved.
 *
 * @param named the reductions, under the names of their results
 * @param input the columns that the ranks read
 * @param reducer reduces rows of {@code input}
 */
record BoundReductions(List<Reduction> named, Dataset<Row> input, AllReduceRows reducer) {
  private static final int NO_COLUMN = -1;

  /** Reads only the columns that are reduced, so that Spark prunes the rest from the scan. */
  static BoundReductions alone(Dataset<?> dataset, List<Reduction> reductions) {
    return bind(dataset, reductions, List.of());
  }

  /** Reads all columns, and after them the nested fields and expressions that are reduced. */
  static BoundReductions besideInput(Dataset<?> dataset, List<Reduction> reductions) {
    return bind(dataset, reductions, outputOf(dataset));
  }

  private static BoundReductions bind(
      Dataset<?> dataset, List<Reduction> reductions, List<Attribute> kept) {
    Map<Source, String> labels = labelsOf(dataset, reductions);
    List<Reduction> named = reductions.stream().map(each -> withSqlName(each, labels)).toList();
    checkNames(dataset, named, kept);
    Map<Source, Integer> ordinalOf = ordinalsAmong(kept, dataset, List.copyOf(labels.keySet()));
    List<Column> selected =
        new ArrayList<>(kept.isEmpty() ? List.of() : List.of(functions.col("*")));
    int width = kept.size();
    for (Map.Entry<Source, String> each : labels.entrySet()) {
      if (!ordinalOf.containsKey(each.getKey())) {
        // The alias makes errors call the column what the user did.
        selected.add(each.getKey().column().as(each.getValue()));
        ordinalOf.put(each.getKey(), width++);
      }
    }
    int[] ordinals =
        named.stream().mapToInt(r -> Source.of(r).map(ordinalOf::get).orElse(NO_COLUMN)).toArray();
    Dataset<Row> input = dataset.select(selected.toArray(Column[]::new));
    boolean ansi = isOn(dataset, "spark.sql.ansi.enabled");
    return new BoundReductions(
        named, input, new AllReduceRows(named, input.schema(), ordinals, ansi));
  }

  /** What is reduced. From Spark 4, {@code x * 2} equals {@code x * 2.0}, so identity counts. */
  private record Source(@Nullable Column expression, @Nullable String name) {
    static Optional<Source> of(Reduction reduction) {
      return reduction
          .expression()
          .map(column -> new Source(column, null))
          .or(() -> reduction.column().map(name -> new Source(null, name)));
    }

    /** Made on demand, because Spark takes a stack trace for each column. */
    Column column() {
      return expression != null ? expression : functions.col(name);
    }

    @Override
    @SuppressWarnings("ReferenceEquality")
    public boolean equals(@Nullable Object other) {
      return other instanceof Source that
          && (name == null ? expression == that.expression : name.equals(that.name));
    }

    @Override
    public int hashCode() {
      return name == null ? System.identityHashCode(expression) : name.hashCode();
    }
  }

  /** Returns each column that is reduced, once, and what to call it. */
  private static Map<Source, String> labelsOf(Dataset<?> dataset, List<Reduction> reductions) {
    Map<Source, String> labels = new LinkedHashMap<>();
    for (Reduction reduction : reductions) {
      Source.of(reduction)
          .ifPresent(it -> labels.putIfAbsent(it, reduction.column().orElseThrow()));
    }
    List<Source> expressions =
        labels.keySet().stream().filter(each -> each.name() == null).toList();
    if (expressions.isEmpty()) {
      return labels;
    }
    // As an argument, an expression is spelled as in an aggregate, and cannot be a generator.
    // Beside the input's columns, it cannot be an aggregate itself.
    Stream<Column> wrapped = expressions.stream().map(each -> functions.array(each.column()));
    String[] names =
        dataset
            .select(Stream.concat(wrapped, Stream.of(functions.col("*"))).toArray(Column[]::new))
            .columns();
    for (int i = 0; i < expressions.size(); i++) {
      labels.put(expressions.get(i), names[i].substring("array(".length(), names[i].length() - 1));
    }
    return labels;
  }

  private static Reduction withSqlName(Reduction reduction, Map<Source, String> labels) {
    String function = reduction.kind().name().toLowerCase(Locale.ROOT);
    return reduction
        .expression()
        .filter(column -> reduction.name().equals(function + "(" + column + ")"))
        .map(column -> reduction.as(function + "(" + labels.get(new Source(column, null)) + ")"))
        .orElse(reduction);
  }

  /** Finds the columns that are kept anyway, with one run of the analyzer for all. */
  private static Map<Source, Integer> ordinalsAmong(
      List<Attribute> kept, Dataset<?> dataset, List<Source> columns) {
    Map<Source, Integer> found = new HashMap<>();
    if (kept.isEmpty()) {
      return found;
    }
    Map<ExprId, Integer> ordinals = new HashMap<>();
    IntStream.range(0, kept.size()).forEach(i -> ordinals.putIfAbsent(kept.get(i).exprId(), i));
    List<Attribute> resolved =
        outputOf(dataset.select(columns.stream().map(Source::column).toArray(Column[]::new)));
    // A star stands for any number of columns, and is refused later.
    for (int i = 0; i < columns.size() && resolved.size() == columns.size(); i++) {
      Integer ordinal = ordinals.get(resolved.get(i).exprId());
      if (ordinal != null) {
        found.put(columns.get(i), ordinal);
      }
    }
    return found;
  }

  private static void checkNames(
      Dataset<?> dataset, List<Reduction> reductions, List<Attribute> kept) {
    if (reductions.isEmpty()) {
      throw new IllegalArgumentException(
          "There is nothing to reduce. Pass at least one reduction, such as Reduction.sum(\"x\").");
    }
    Set<String> taken =
        isOn(dataset, "spark.sql.caseSensitive")
            ? new HashSet<>()
            : new TreeSet<>(String.CASE_INSENSITIVE_ORDER);
    kept.forEach(column -> taken.add(column.name()));
    for (Reduction reduction : reductions) {
      if (!taken.add(reduction.name())) {
        throw new IllegalArgumentException(
            "The result would have two columns named `%s`. Rename the reduction with as(name)."
                .formatted(reduction.name()));
      }
    }
  }

  private static boolean isOn(Dataset<?> dataset, String setting) {
    return Boolean.parseBoolean(dataset.sparkSession().conf().get(setting).strip());
  }

  private static List<Attribute> outputOf(Dataset<?> dataset) {
    return ScalaSeqs.toJava(dataset.queryExecution().analyzed().output());
  }
}
