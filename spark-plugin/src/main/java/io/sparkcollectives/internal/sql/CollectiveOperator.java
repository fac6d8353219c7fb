package io.sparkcollectives.internal.sql;

import io.sparkcollectives.api.Reduction;
import io.sparkcollectives.internal.sql.rdd.SharedRuns;
import java.io.Serializable;
import java.util.List;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.types.StructType;

/**
 * What differs between the Dataset operators.
 *
 * <p>An operator equals only itself. Spark shares work between equal plans, and two functions
 * cannot be compared.
 */
abstract class CollectiveOperator implements Serializable {
  private static final long serialVersionUID = 1L;

  private final String name;
  private final List<Reduction> reductions;
  private final StructType schema;
  private final transient SharedRuns runs = new SharedRuns();

  CollectiveOperator(String name, List<Reduction> reductions, StructType schema) {
    this.name = name;
    this.reductions = reductions;
    this.schema = schema;
  }

  /** Returns the name of the method that the user called. */
  final String name() {
    return name;
  }

  final List<Reduction> reductions() {
    return reductions;
  }

  /** Returns the schema of the output. */
  final StructType schema() {
    return schema;
  }

  /** Returns whether the output is one row in one partition, and not a partition for each rank. */
  boolean hasOneRow() {
    return false;
  }

  int partitions(int ranks) {
    return hasOneRow() ? 1 : ranks;
  }

  /** Returns whether its ranks give their GPUs to other processes, and stay off them. */
  boolean lendsGpu() {
    return false;
  }

  /** Returns whether it runs the user's code, whose result may differ from run to run. */
  boolean runsFunction() {
    return false;
  }

  /** It is for the driver. */
  final SharedRuns runs() {
    return runs;
  }

  /** Guesses the size of the output, from which Spark decides whether to broadcast it. */
  abstract double estimateBytes(double inputBytes, int ranks);

  /** Returns the result's rows, on the driver. It runs no job. */
  abstract RDD<InternalRow> execute(List<SparkPlan> children, CollectiveStage stage);
}
