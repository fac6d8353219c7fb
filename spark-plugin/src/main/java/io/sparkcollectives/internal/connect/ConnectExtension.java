package io.sparkcollectives.internal.connect;

import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.SparkSessionExtensionsProvider;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.rules.Rule;
import scala.Function1;
import scala.runtime.BoxedUnit;

/** Adds {@link RequestRule} to each session. Spark finds this as a service, with no setting. */
public final class ConnectExtension implements SparkSessionExtensionsProvider {
  private final RemoteClients clients = new RemoteClients();

  @Override
  public BoxedUnit apply(SparkSessionExtensions extensions) {
    Function1<SparkSession, Rule<LogicalPlan>> rule = session -> new RequestRule(session, clients);
    try {
      SparkSessionExtensions.class
          .getMethod("injectHintResolutionRule", Function1.class)
          .invoke(extensions, rule);
    } catch (NoSuchMethodException e) {
      // This is Spark 3.5, whose clients cannot make our requests either.
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException("Spark did not accept the rule for Connect clients.", e);
    }
    return BoxedUnit.UNIT;
  }
}
