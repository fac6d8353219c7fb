package io.sparkcollectives.internal.sql;

import io.sparkcollectives.internal.sql.rdd.ScalaSeqs;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.catalyst.analysis.MultiInstanceRelation;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeMap$;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Statistics;
import org.apache.spark.sql.catalyst.types.DataTypeUtils;
import org.jspecify.annotations.Nullable;
import scala.Option;
import scala.collection.Seq;
import scala.math.BigInt;

/**
 * A collective in a logical plan.
 *
 * <p>It is none of the kinds of node that the optimizer knows, not even a {@code UnaryNode}, so no
 * rule moves a filter or a limit through it, or drops it over an empty input. Its columns are all
 * its own, and a self-join asks it for new ones.
 */
public final class CollectivePlan extends LogicalPlan implements MultiInstanceRelation {
  private final NodeFields<LogicalPlan> fields;

  /** Catalyst copies a node by passing its product elements to a public constructor. */
  public CollectivePlan(StageSpec stage, Seq<Attribute> output, Seq<LogicalPlan> children) {
    fields = new NodeFields<>(stage, output.toList(), children.toList());
  }

  static CollectivePlan of(StageSpec stage, List<Dataset<?>> inputs) {
    List<LogicalPlan> children =
        inputs.stream().map(input -> input.queryExecution().commandExecuted()).toList();
    return new CollectivePlan(stage, newOutput(stage), ScalaSeqs.of(children));
  }

  private static Seq<Attribute> newOutput(StageSpec stage) {
    return ScalaSeqs.of(ScalaSeqs.toJava(DataTypeUtils.toAttributes(stage.operator().schema())));
  }

  StageSpec stage() {
    return fields.stage();
  }

  @Override
  public LogicalPlan newInstance() {
    return new CollectivePlan(stage(), newOutput(stage()), children());
  }

  @Override
  public scala.collection.immutable.List<Attribute> output() {
    return fields.output();
  }

  @Override
  public scala.collection.immutable.List<LogicalPlan> children() {
    return fields.children();
  }

  @Override
  public AttributeSet producedAttributes() {
    return outputSet();
  }

  /** Ranks read their inputs by position, so no column of a child may be pruned. */
  @Override
  public AttributeSet references() {
    return inputSet();
  }

  /** A child's hidden columns, such as a file's {@code _metadata}, do not come through. */
  @Override
  public scala.collection.immutable.List<Attribute> metadataOutput() {
    return ScalaSeqs.of(List.of());
  }

  @Override
  public Statistics stats() {
    double inputBytes = children().head().stats().sizeInBytes().doubleValue();
    long bytes = (long) stage().operator().estimateBytes(inputBytes, stage().ranks());
    return new Statistics(
        BigInt.apply(Math.max(1, bytes)), Option.empty(), AttributeMap$.MODULE$.empty(), false);
  }

  @Override
  public String nodeName() {
    return stage().nodeName();
  }

  @Override
  public String argString(int maxFields) {
    return fields.describe(maxFields);
  }

  // One of these two is the override, by the version of Scala.

  @SuppressWarnings("MissingOverride")
  public LogicalPlan withNewChildrenInternal(scala.collection.IndexedSeq<LogicalPlan> children) {
    return new CollectivePlan(stage(), output(), children);
  }

  @SuppressWarnings("MissingOverride")
  public LogicalPlan withNewChildrenInternal(
      scala.collection.immutable.IndexedSeq<LogicalPlan> children) {
    return new CollectivePlan(stage(), output(), children);
  }

  @Override
  public int productArity() {
    return NodeFields.COUNT;
  }

  @Override
  public Object productElement(int index) {
    return fields.get(index);
  }

  @Override
  public boolean canEqual(Object other) {
    return other instanceof CollectivePlan;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof CollectivePlan that && fields.equals(that.fields);
  }

  @Override
  public int hashCode() {
    return fields.hashCode();
  }
}
