package io.sparkcollectives.internal.sql;

import io.sparkcollectives.internal.columnar.BatchCodec;
import io.sparkcollectives.internal.columnar.InputBatch;
import io.sparkcollectives.internal.columnar.RowIterators;
import io.sparkcollectives.internal.driver.GroupStage;
import io.sparkcollectives.internal.executor.RankTaskBody;
import io.sparkcollectives.internal.sql.rdd.OneRowRdd;
import io.sparkcollectives.internal.sql.rdd.OneRunRdd;
import io.sparkcollectives.internal.sql.rdd.RowRdds;
import io.sparkcollectives.internal.sql.rdd.RunHistory;
import io.sparkcollectives.internal.sql.rdd.Shuffles;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.StructType;
import scala.reflect.ClassTag$;

/** Builds the RDDs of one run of an operator: its barrier stage, and the hand-over after it. */
record CollectiveStage(StageSpec spec, StageMetrics metrics) {
  /** Runs a body, and returns its output as Spark's own rows. */
  RDD<InternalRow> runForRows(
      List<RDD<InputBatch>> inputs, RankTaskBody<InputBatch, InputBatch> body) {
    CollectiveOperator operator = spec.operator();
    StructType schema = operator.schema();
    SQLMetric outputRows = metrics.outputRows();
    RunHistory history = operator.runsFunction() ? new RunHistory(inputs.get(0).context()) : null;
    RDD<byte[]> pages =
        run(
            inputs,
            (rank, own) -> {
              BatchCodec codec = new BatchCodec(schema);
              // Inside the body, an error in this fails the group.
              Iterator<byte[]> encoded =
                  RowIterators.map(
                      RowIterators.<InputBatch, byte[]>flatMap(
                          body.run(rank, own),
                          batch -> codec.encode(batch.checking(rank::checkAliveIfWatched))),
                      batch -> {
                        outputRows.add((long) BatchCodec.rowCount(batch));
                        return batch;
                      });
              return history == null ? encoded : history.digesting(encoded, schema);
            },
            byte[].class);
    if (operator.hasOneRow()) {
      return OneRowRdd.of(pages, schema);
    }
    RDD<InternalRow> handedOver =
        RowRdds.decode(Shuffles.handOver(pages, spec.outputPartitions()), schema);
    return history == null ? handedOver : new OneRunRdd(handedOver, history);
  }

  /** Runs a body that yields encoded batches, and returns each rank's as they are, in order. */
  RDD<byte[]> runForBatches(List<RDD<InputBatch>> inputs, RankTaskBody<InputBatch, byte[]> body) {
    return Shuffles.handOver(run(inputs, body, byte[].class), spec.outputPartitions());
  }

  /** Returns the barrier stage itself, which a shuffle must follow. */
  <T> RDD<T> run(List<RDD<InputBatch>> inputs, RankTaskBody<InputBatch, T> body, Class<T> type) {
    StageMetrics counts = metrics;
    return GroupStage.create(
        inputs,
        spec.ranks(),
        spec.timeout(),
        spec.checkpointDir(),
        spec.label(),
        spec.operator().lendsGpu(),
        (rank, own) -> {
          counts.countRank(rank);
          return body.run(rank, own);
        },
        ClassTag$.MODULE$.apply(type));
  }
}
