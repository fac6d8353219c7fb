package io.sparkcollectives.internal.sql;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.columnar.BatchCodec;
import io.sparkcollectives.internal.columnar.CachedInputBatch;
import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.columnar.NumericColumn;
import io.sparkcollectives.internal.columnar.RowIterators;
import io.sparkcollectives.internal.cudf.OptionalCudf;
import io.sparkcollectives.internal.sql.rdd.RowRdds;
import io.sparkcollectives.internal.sql.rdd.ScalaSeqs;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.ExprId;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.execution.ColumnarToRowExec;
import org.apache.spark.sql.execution.FileSourceScanExec;
import org.apache.spark.sql.execution.InputAdapter;
import org.apache.spark.sql.execution.ProjectExec;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.WholeStageCodegenExec;
import org.apache.spark.sql.execution.adaptive.TableCacheQueryStageExec;
import org.apache.spark.sql.execution.columnar.DefaultCachedBatch;
import org.apache.spark.sql.execution.columnar.DefaultCachedBatchSerializer;
import org.apache.spark.sql.execution.columnar.InMemoryTableScanExec;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnVector;

/**
 * Reads numeric columns straight from the cache, a columnar scan or the GPU, when a plan does no
 * more than pick them. Spark would first copy each value into a row, which costs more than all the
 * rest.
 */
final class ColumnarScans {
  private ColumnarScans() {}

  /** Some columns of a scan. */
  private record ScanColumns(SparkPlan node, List<ExprId> columns) {
    RDD<InputBatch> read(StructType schema, SQLMetric count) {
      return node instanceof InMemoryTableScanExec cache
          ? cached(cache, this, schema, count)
          : columnar(node, this, schema, count);
    }

    int[] placesIn(List<Attribute> all) {
      List<ExprId> ids = all.stream().map(Attribute::exprId).toList();
      return columns.stream().mapToInt(ids::indexOf).toArray();
    }
  }

  /** Returns the form in which {@link #read} takes a plan's output. */
  static String formOf(SparkPlan plan) {
    return onGpu(plan) ? "GPU columns" : sourceOf(plan).isPresent() ? "columns" : "rows";
  }

  /** Returns a plan's output: as its scan's batches if it can, and else as a stream of rows. */
  static RDD<InputBatch> read(SparkPlan plan, StageMetrics metrics) {
    if (onGpu(plan)) {
      return fromAccelerator(plan.children().head(), plan.schema(), metrics.deviceRows());
    }
    return sourceOf(plan)
        .map(source -> source.read(plan.schema(), metrics.columnarRows()))
        .orElseGet(() -> RowRdds.mapPartitions(plan.execute(), InputBatch::ofRows));
  }

  /** Returns whether {@link #read} only hands out the batches of a cache. */
  static boolean readsCache(SparkPlan plan) {
    return !onGpu(plan)
        && sourceOf(plan)
            .filter(source -> source.node instanceof InMemoryTableScanExec)
            .isPresent();
  }

  private static boolean isNumeric(SparkPlan plan) {
    return NumericColumn.allMatch(
        plan.schema(), column -> column.kind() != NumericColumn.NumberType.DECIMAL);
  }

  /** Returns whether a plan only makes rows of the RAPIDS Accelerator's batches. */
  private static boolean onGpu(SparkPlan plan) {
    return plan.getClass().getName().equals("com.nvidia.spark.rapids.GpuColumnarToRowExec")
        && isNumeric(plan)
        && NumericColumn.allMatch(
            plan.schema(), column -> column.shape() != NumericColumn.Shape.VECTOR)
        && OptionalCudf.takesAcceleratorBatches();
  }

  private static RDD<InputBatch> fromAccelerator(
      SparkPlan source, StructType schema, SQLMetric count) {
    return RowRdds.mapPartitions(
        source.executeColumnar(),
        batches ->
            RowIterators.map(
                OptionalCudf.takeOver(batches, schema),
                batch -> {
                  count.add((long) batch.rowCount());
                  return batch;
                }));
  }

  private static Optional<ScanColumns> sourceOf(SparkPlan plan) {
    return isNumeric(plan)
        ? descend(plan, ScalaSeqs.toJava(plan.output()).stream().map(Attribute::exprId).toList())
        : Optional.empty();
  }

  private static Optional<ScanColumns> descend(SparkPlan plan, List<ExprId> columns) {
    if (plan instanceof WholeStageCodegenExec
        || plan instanceof InputAdapter
        || plan instanceof ColumnarToRowExec) {
      return descend(plan.children().head(), columns);
    }
    if (plan instanceof TableCacheQueryStageExec stage) {
      return descend(stage.plan(), columns);
    }
    if (plan instanceof ProjectExec project) {
      return beforeRenaming(project, columns).flatMap(picked -> descend(project.child(), picked));
    }
    // Other sources may count on Spark's own operator to free their batches.
    boolean readable =
        (plan instanceof FileSourceScanExec && plan.supportsColumnar())
            || (plan instanceof InMemoryTableScanExec cache
                && cache.relation().cacheBuilder().serializer().getClass()
                    == DefaultCachedBatchSerializer.class);
    return readable ? Optional.of(new ScanColumns(plan, columns)) : Optional.empty();
  }

  /** Returns nothing if the projection computes any of its columns. */
  private static Optional<List<ExprId>> beforeRenaming(ProjectExec project, List<ExprId> columns) {
    Map<ExprId, ExprId> origins = new HashMap<>();
    for (NamedExpression each : ScalaSeqs.toJava(project.projectList())) {
      if (!((each instanceof Alias alias ? alias.child() : each) instanceof Attribute origin)) {
        return Optional.empty();
      }
      origins.put(each.exprId(), origin.exprId());
    }
    return Optional.of(columns.stream().map(id -> requireNonNull(origins.get(id))).toList());
  }

  private static RDD<InputBatch> columnar(
      SparkPlan scan, ScanColumns source, StructType schema, SQLMetric count) {
    int[] places = source.placesIn(ScalaSeqs.toJava(scan.output()));
    return RowRdds.mapPartitions(
        scan.executeColumnar(),
        batches -> {
          BatchCodec codec = new BatchCodec(schema);
          return RowIterators.flatMap(
              batches,
              batch -> {
                count.add((long) batch.numRows());
                return codec.retain(
                    IntStream.of(places).mapToObj(batch::column).toArray(ColumnVector[]::new),
                    batch.numRows());
              });
        });
  }

  private static RDD<InputBatch> cached(
      InMemoryTableScanExec scan, ScanColumns source, StructType schema, SQLMetric count) {
    int[] places = source.placesIn(ScalaSeqs.toJava(scan.relation().output()));
    SQLMetric rows = scan.longMetric("numOutputRows");
    return scan.baseCacheRDD()
        .toJavaRDD()
        .<InputBatch>map(
            batch -> {
              rows.add((long) batch.numRows());
              count.add((long) batch.numRows());
              byte[][] buffers = ((DefaultCachedBatch) batch).buffers();
              return new CachedInputBatch(
                  schema,
                  IntStream.of(places).mapToObj(i -> buffers[i]).toArray(byte[][]::new),
                  batch.numRows());
            })
        .rdd();
  }
}
