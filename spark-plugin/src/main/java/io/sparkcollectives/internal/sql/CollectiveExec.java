package io.sparkcollectives.internal.sql;

import io.sparkcollectives.internal.sql.rdd.OneRowRdd;
import io.sparkcollectives.internal.sql.rdd.ScalaSeqs;
import java.util.List;
import java.util.Optional;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.plans.physical.Partitioning;
import org.apache.spark.sql.catalyst.plans.physical.UnknownPartitioning;
import org.apache.spark.sql.execution.SQLExecution;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.jspecify.annotations.Nullable;
import scala.Option;
import scala.collection.Seq;

/** A collective in a physical plan: its inputs' way to the ranks, the stage, and the hand-over. */
public final class CollectiveExec extends SparkPlan {
  private static final long serialVersionUID = 1L;

  private final NodeFields<SparkPlan> fields;
  private @Nullable StageMetrics metrics;

  /** Holds the stage for the query's other uses of this result. */
  private transient @Nullable RDD<InternalRow> rows;

  /** Catalyst copies a node by passing its product elements to a public constructor. */
  public CollectiveExec(StageSpec stage, Seq<Attribute> output, Seq<SparkPlan> children) {
    fields = new NodeFields<>(stage, output.toList(), children.toList());
  }

  @Override
  public RDD<InternalRow> doExecute() {
    String execution = sparkContext().getLocalProperty(SQLExecution.EXECUTION_ID_KEY());
    Option<Object> planned = getTagValue(CollectiveStrategy.QUERY);
    Object query = execution != null ? execution : planned.isDefined() ? planned.get() : null;
    rows = fields.stage().operator().runs().of(query, this::newStage);
    return rows;
  }

  private RDD<InternalRow> newStage() {
    StageSpec stage = fields.stage();
    return stage
        .operator()
        .execute(ScalaSeqs.toJava(children()), new CollectiveStage(stage, stageMetrics()));
  }

  @Override
  public InternalRow[] executeCollect() {
    return onlyRow().orElseGet(super::executeCollect);
  }

  @Override
  public InternalRow[] executeTake(int count) {
    return count == 0 ? new InternalRow[0] : onlyRow().orElseGet(() -> super.executeTake(count));
  }

  private Optional<InternalRow[]> onlyRow() {
    return fields.stage().operator().hasOneRow()
        ? ((OneRowRdd) execute()).collectDirectly().map(row -> new InternalRow[] {row})
        : Optional.empty();
  }

  @Override
  public Partitioning outputPartitioning() {
    return new UnknownPartitioning(fields.stage().outputPartitions());
  }

  /** Made on demand: Catalyst also copies nodes on executors, where there is no session. */
  private synchronized StageMetrics stageMetrics() {
    if (metrics == null) {
      metrics = StageMetrics.create(sparkContext());
    }
    return metrics;
  }

  @Override
  public scala.collection.immutable.Map<String, SQLMetric> metrics() {
    return stageMetrics().byKey();
  }

  @Override
  public scala.collection.immutable.List<Attribute> output() {
    return fields.output();
  }

  @Override
  public scala.collection.immutable.List<SparkPlan> children() {
    return fields.children();
  }

  @Override
  public AttributeSet producedAttributes() {
    return outputSet();
  }

  @Override
  public String nodeName() {
    return fields.stage().nodeName();
  }

  @Override
  public String argString(int maxFields) {
    List<String> forms = ScalaSeqs.toJava(children()).stream().map(ColumnarScans::formOf).toList();
    return fields.describe(maxFields) + ", reads=" + forms;
  }

  // One of these two is the override, by the version of Scala.

  @SuppressWarnings("MissingOverride")
  public SparkPlan withNewChildrenInternal(scala.collection.IndexedSeq<SparkPlan> children) {
    return new CollectiveExec(fields.stage(), output(), children);
  }

  @SuppressWarnings("MissingOverride")
  public SparkPlan withNewChildrenInternal(
      scala.collection.immutable.IndexedSeq<SparkPlan> children) {
    return new CollectiveExec(fields.stage(), output(), children);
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
    return other instanceof CollectiveExec;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof CollectiveExec that && fields.equals(that.fields);
  }

  @Override
  public int hashCode() {
    return fields.hashCode();
  }
}
