package io.sparkcollectives.internal.sql;

import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.internal.sql.rdd.ScalaSeqs;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.SparkEnv;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanExec;
import org.apache.spark.sql.execution.adaptive.QueryStageExec;
import org.apache.spark.sql.types.StructType;

/** What the tests of the operators share. */
final class OperatorFixtures {
  private static final StructType CENSUS = StructType.fromDDL("rank int, own bigint, total bigint");

  private OperatorFixtures() {}

  /** Returns a row for each rank, with the number of its own rows and of all ranks' rows. */
  static Dataset<Row> census(RankedDataset input) {
    return input.mapRanks(
        CENSUS,
        (comm, shard) -> {
          long[] total = {shard.rowCount()};
          comm.allReduce(total, ReduceOp.SUM);
          return List.of(row(comm.rank(), shard.rowCount(), total[0])).iterator();
        });
  }

  /** Returns the values of a shard's first column, in the order of its rows. */
  static List<Long> idsIn(Shard shard) {
    List<Long> ids = new ArrayList<>();
    shard.rows().forEachRemaining(row -> ids.add(row.getLong(0)));
    return ids;
  }

  static Row row(Object... values) {
    return RowFactory.create(values);
  }

  /** Returns a metric of the topmost collective in a Dataset that has been collected. */
  static long metric(Dataset<?> collected, String key) {
    return collectives(collected.queryExecution().executedPlan())
        .findFirst()
        .orElseThrow()
        .longMetric(key)
        .value();
  }

  private static Stream<SparkPlan> collectives(SparkPlan plan) {
    if (plan instanceof AdaptiveSparkPlanExec adaptive) {
      return collectives(adaptive.executedPlan());
    }
    if (plan instanceof QueryStageExec stage) {
      return collectives(stage.plan());
    }
    return plan instanceof CollectiveExec
        ? Stream.of(plan)
        : ScalaSeqs.toJava(plan.children()).stream().flatMap(OperatorFixtures::collectives);
  }

  /** Does what Spark does when it hears that executors are lost. */
  static void loseShuffles(SparkSession spark) {
    var outputs = (MapOutputTrackerMaster) SparkEnv.get().mapOutputTracker();
    ScalaSeqs.toJava(spark.sparkContext().getExecutorIds())
        .forEach(outputs::removeOutputsOnExecutor);
  }

  /** Returns the number of jobs that Spark has been given so far. */
  static int jobs(SparkSession spark) {
    return spark.sparkContext().dagScheduler().numTotalJobs();
  }
}
