package io.sparkcollectives.internal.sql.rdd;

import io.sparkcollectives.internal.columnar.BatchCodec;
import io.sparkcollectives.internal.columnar.RowIterators;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.Set;
import org.apache.spark.Dependency;
import org.apache.spark.NarrowDependency;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.api.java.function.Function2;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import scala.reflect.ClassTag;
import scala.reflect.ClassTag$;

/** Small operations on RDDs of Spark's internal rows, and of batches of them. */
public final class RowRdds {
  static final ClassTag<InternalRow> TAG = ClassTag$.MODULE$.apply(InternalRow.class);
  static final ClassTag<byte[]> BYTES = ClassTag$.MODULE$.apply(byte[].class);

  private RowRdds() {}

  public static <A, B> RDD<B> mapPartitions(
      RDD<A> elements, FlatMapFunction<Iterator<A>, B> function) {
    return elements.toJavaRDD().mapPartitions(function).rdd();
  }

  public static <A, B> RDD<B> mapPartitionsWithIndex(
      RDD<A> elements, Function2<Integer, Iterator<A>, Iterator<B>> function) {
    return elements.toJavaRDD().mapPartitionsWithIndex(function, false).rdd();
  }

  /** Returns an RDD and those that it is computed from without a shuffle. */
  public static Set<RDD<?>> stageOf(RDD<?> top) {
    Set<RDD<?>> seen = new LinkedHashSet<>(Set.of(top));
    Deque<RDD<?>> pending = new ArrayDeque<>(seen);
    while (!pending.isEmpty()) {
      for (Dependency<?> parent : ScalaSeqs.toJava(pending.pop().dependencies())) {
        if (parent instanceof NarrowDependency && seen.add(parent.rdd())) {
          pending.push(parent.rdd());
        }
      }
    }
    return seen;
  }

  /** Returns the rows of encoded batches. */
  public static RDD<InternalRow> decode(RDD<byte[]> batches, StructType schema) {
    return mapPartitions(batches, part -> rowsOf(part, schema));
  }

  static Iterator<InternalRow> rowsOf(Iterator<byte[]> batches, StructType schema) {
    BatchCodec codec = new BatchCodec(schema);
    return RowIterators.flatMap(batches, bytes -> codec.rows(codec.decode(bytes)));
  }
}
