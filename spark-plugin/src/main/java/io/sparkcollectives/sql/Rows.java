package io.sparkcollectives.sql;

import java.util.Iterator;
import java.util.function.Function;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;
import scala.reflect.ClassTag;
import scala.reflect.ClassTag$;

/** Small operations on streams of Spark's internal rows. */
final class Rows {
  static final ClassTag<InternalRow> TAG = ClassTag$.MODULE$.apply(InternalRow.class);

  private Rows() {}

  static <A, B> Iterator<B> map(Iterator<A> elements, Function<A, B> function) {
    return new Iterator<>() {
      @Override
      public boolean hasNext() {
        return elements.hasNext();
      }

      @Override
      public B next() {
        return function.apply(elements.next());
      }
    };
  }

  static RDD<InternalRow> mapPartitions(
      RDD<InternalRow> rows, FlatMapFunction<Iterator<InternalRow>, InternalRow> function) {
    return JavaRDD.fromRDD(rows, TAG).mapPartitions(function).rdd();
  }

  /** Returns the rows in the form that a shuffle takes. They may be reused. */
  static Iterator<UnsafeRow> unsafe(Iterator<InternalRow> rows, StructType schema) {
    return map(
        rows,
        new Function<>() {
          // It is generated code, which is not worth making for rows that never need it.
          private @Nullable UnsafeProjection projection;

          @Override
          public UnsafeRow apply(InternalRow row) {
            if (row instanceof UnsafeRow unsafe) {
              return unsafe;
            }
            if (projection == null) {
              projection = UnsafeProjection.create(schema);
            }
            return projection.apply(row);
          }
        });
  }

  /** Returns copies that a shuffle writer may keep, and counts them. */
  static Iterator<InternalRow> forShuffle(
      Iterator<InternalRow> rows, StructType schema, SQLMetric count) {
    return map(
        unsafe(rows, schema),
        row -> {
          count.add(1L);
          return row.copy();
        });
  }
}
