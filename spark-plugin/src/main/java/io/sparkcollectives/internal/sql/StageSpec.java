package io.sparkcollectives.internal.sql;

import static java.util.stream.Collectors.joining;

import java.io.Serializable;
import java.time.Duration;
import java.util.List;
import java.util.StringJoiner;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.jspecify.annotations.Nullable;

/**
 * An operator, and the group that runs it. It is what a plan node holds besides its columns.
 *
 * @param keyed for each input, whether it {@link KeyedInputs#matchesRanks}
 */
record StageSpec(
    CollectiveOperator operator,
    int ranks,
    boolean balanced,
    List<Boolean> keyed,
    @Nullable Duration timeout,
    @Nullable String checkpointDir,
    String function)
    implements Serializable {
  int outputPartitions() {
    return operator.partitions(ranks);
  }

  /** Returns what the Collectives tab calls the stage. */
  String label() {
    return operator.name() + (function.isEmpty() ? "" : " of " + function);
  }

  String nodeName() {
    return "Collective " + operator.name();
  }

  /** Returns the rest of the node's line in {@code explain()}. */
  String describe(List<Attribute> output, int maxFields) {
    StringJoiner line = new StringJoiner(", ");
    if (!operator.reductions().isEmpty()) {
      line.add(abridge(operator.reductions(), maxFields));
    }
    line.add("ranks=" + ranks);
    if (balanced) {
      line.add("balanced");
    }
    if (timeout != null) {
      line.add("timeout=" + timeout);
    }
    return line.add("output=" + abridge(output, maxFields)).toString();
  }

  private static String abridge(List<?> items, int most) {
    String shown = items.stream().limit(most).map(String::valueOf).collect(joining(", "));
    return "[" + shown + (items.size() > most ? ", ... " + (items.size() - most) + " more]" : "]");
  }
}
