package io.sparkcollectives.internal.connect;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.sparkcollectives.internal.PythonEntryPoint;
import io.sparkcollectives.internal.connect.ConnectRequest.Verb;
import io.sparkcollectives.internal.driver.DriverRuntime;
import io.sparkcollectives.internal.sql.KnownOperators;
import io.sparkcollectives.internal.sql.rdd.ScalaSeqs;
import java.util.List;
import java.util.function.Supplier;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.analysis.UnresolvedTableValuedFunction;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import scala.runtime.AbstractPartialFunction;

/**
 * Answers one session's requests, which are calls of a table-valued function. Unlike a hint, such a
 * call fails on a server that does not know it. The rule runs with those for hints, before Spark
 * would try to resolve the arguments.
 */
final class RequestRule extends Rule<LogicalPlan> {
  private static final List<String> FUNCTION = List.of("spark_collectives_request");

  private final SparkSession session;
  private final RemoteClients clients;
  private final KnownOperators operators = new KnownOperators();

  RequestRule(SparkSession session, RemoteClients clients) {
    this.session = session;
    this.clients = clients;
  }

  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    return plan.resolveOperatorsUp(
        new AbstractPartialFunction<LogicalPlan, LogicalPlan>() {
          @Override
          public boolean isDefinedAt(LogicalPlan node) {
            return node instanceof UnresolvedTableValuedFunction call
                && ScalaSeqs.toJava(call.name()).equals(FUNCTION);
          }

          @Override
          public LogicalPlan apply(LogicalPlan node) {
            UnresolvedTableValuedFunction call = (UnresolvedTableValuedFunction) node;
            return answer(new ConnectRequest(ScalaSeqs.toJava(call.functionArgs())));
          }
        });
  }

  private LogicalPlan answer(ConnectRequest request) {
    return switch (request.verb()) {
      case HELLO ->
          asSchema(
              JsonNodeFactory.instance
                  .objectNode()
                  .put("version", PythonEntryPoint.VERSION)
                  .put("plugin", DriverRuntime.runsIn(session.sparkContext())));
      case OUTPUT, AWAIT_OUTPUT ->
          asSchema(
              clientOf(request)
                  .outputAfter(request.keyAsNumber(), request.verb() == Verb.AWAIT_OUTPUT));
      case FRAME -> {
        clientOf(request).noteUse();
        yield operators.planOf(request.key(), request.operator(session).frame());
      }
      case RUN -> {
        RemoteClient client = clientOf(request);
        client.noteUse();
        ValuePages values = new ValuePages(request.operator(session).values());
        yield page(client, () -> client.nextPage(request.key(), values));
      }
      case MORE_VALUES -> {
        RemoteClient client = clientOf(request);
        client.noteUse();
        yield page(client, () -> client.nextPage(request.key(), client.takeValues(request.key())));
      }
      case DROP_VALUES -> {
        clientOf(request).dropValues(request.key());
        yield asSchema(JsonNodeFactory.instance.objectNode());
      }
    };
  }

  private RemoteClient clientOf(ConnectRequest request) {
    PythonEntryPoint.checkVersion(request.version());
    return clients.heardFrom(DriverRuntime.of(session.sparkContext()), jobTag());
  }

  /** Spark tags only the jobs of SQL with their session, and fetching values takes others. */
  private LogicalPlan page(RemoteClient client, Supplier<List<Row>> rows) {
    session.sparkContext().addJobTag(client.jobTag());
    try {
      return localRelation(rows.get(), ValuePages.SCHEMA);
    } finally {
      session.sparkContext().removeJobTag(client.jobTag());
    }
  }

  /**
   * Puts a reply in the name of a column. Asking for a schema is no operation of Connect's, so it
   * does not fill the UI, and {@code interruptAll} does not end it.
   */
  private LogicalPlan asSchema(ObjectNode reply) {
    return localRelation(List.of(), new StructType().add(reply.toString(), DataTypes.BooleanType));
  }

  /** The server sends such rows without a job, and so while the ranks hold all slots. */
  private LogicalPlan localRelation(List<Row> rows, StructType schema) {
    return session.createDataFrame(rows, schema).queryExecution().analyzed();
  }

  /** Only the session's own class has this, and that moved in Spark 4. */
  private String jobTag() {
    try {
      return (String) session.getClass().getMethod("sessionJobTag").invoke(session);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException("This Spark does not tell a session's jobs apart.", e);
    }
  }
}
