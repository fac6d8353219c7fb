package io.sparkcollectives.internal.connect;

import static io.sparkcollectives.internal.OperatorDescription.malformed;
import static io.sparkcollectives.internal.OperatorDescription.require;

import io.sparkcollectives.internal.PythonEntryPoint;
import io.sparkcollectives.internal.sql.ClassicDatasets;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.api.python.PythonFunction;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.FunctionTableSubqueryArgumentExpression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.PythonUDF;
import org.apache.spark.unsafe.types.UTF8String;

/**
 * The arguments of a client's call, none of them resolved yet. They are the client's version, a
 * {@link Verb} and a key. An operator goes on with its description, its function or else a null,
 * its inputs as tables, and the expressions that it reduces.
 */
record ConnectRequest(List<Expression> arguments) {
  private static final int MAX_KEY_CHARS = 64;

  enum Verb {
    /** Tells the server's version. It must stay as it is, for clients of all versions. */
    HELLO,
    /** Gives the ranks' output after the chunk whose number is the key. */
    OUTPUT,
    /** The same, after waiting a moment for some. */
    AWAIT_OUTPUT,
    /** Stands for a lazy operator's result. Calls with the same key are the same operator. */
    FRAME,
    /** Runs a function, and gives the first bytes of its values. */
    RUN,
    /** Gives the next bytes of the run with this key. */
    MORE_VALUES,
    /** Forgets the rest of them. */
    DROP_VALUES
  }

  String version() {
    return text(0, MAX_KEY_CHARS, "version");
  }

  Verb verb() {
    String name = text(1, MAX_KEY_CHARS, "verb");
    return Stream.of(Verb.values())
        .filter(verb -> verb.name().equals(name))
        .findAny()
        .orElseThrow(() -> malformed("there is no request '" + name + "'"));
  }

  String key() {
    return text(2, MAX_KEY_CHARS, "key");
  }

  long keyAsNumber() {
    require(key().matches("[0-9]{1,18}"), "its key is no number");
    return Long.parseLong(key());
  }

  /** Analyzes the inputs, and makes of it all what a classic session sends over Py4J. */
  PythonEntryPoint operator(SparkSession session) {
    String description = text(3, Integer.MAX_VALUE, "text");
    require(arguments.size() > 5, "it has no input");
    PythonFunction function = arguments.get(4) instanceof PythonUDF udf ? udf.func() : null;
    List<Dataset<?>> inputs = new ArrayList<>();
    List<Column> expressions = new ArrayList<>();
    for (Expression argument : arguments.subList(5, arguments.size())) {
      if (argument instanceof FunctionTableSubqueryArgumentExpression table) {
        inputs.add(ClassicDatasets.ofPlan(session.emptyDataFrame(), table.plan()));
      } else {
        expressions.add(columnOf(argument));
      }
    }
    return new PythonEntryPoint(description, inputs, expressions, function);
  }

  private String text(int index, int maxBytes, String name) {
    if (index < arguments.size()
        && arguments.get(index) instanceof Literal literal
        && literal.value() instanceof UTF8String text) {
      require(text.numBytes() <= maxBytes, "its " + name + " is too long");
      return text.toString();
    }
    throw malformed("it has no " + name);
  }

  /** Spark 3.5, for which this is compiled too, has no such class. */
  private static Column columnOf(Expression expression) {
    try {
      return (Column)
          Class.forName("org.apache.spark.sql.classic.ExpressionUtils")
              .getMethod("column", Expression.class)
              .invoke(null, expression);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException("Spark made no Column of " + expression, e);
    }
  }
}
