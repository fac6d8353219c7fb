package io.sparkcollectives.columns;

import java.util.Iterator;
import java.util.function.Function;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** Small operations on streams of rows. */
public final class RowStreams {
  private RowStreams() {}

  public static <A, B> Iterator<B> map(Iterator<A> elements, Function<A, B> function) {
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

  /** Returns the rows in the form that is stored and shuffled. They may be reused. */
  public static Iterator<UnsafeRow> unsafe(
      Iterator<? extends InternalRow> rows, StructType schema) {
    return new Iterator<>() {
      // It is generated code, which is not worth making for rows that never need it.
      private @Nullable UnsafeProjection projection;

      @Override
      public boolean hasNext() {
        return rows.hasNext();
      }

      @Override
      public UnsafeRow next() {
        InternalRow row = rows.next();
        if (row instanceof UnsafeRow unsafe) {
          return unsafe;
        }
        if (projection == null) {
          projection = UnsafeProjection.create(schema);
        }
        return projection.apply(row);
      }
    };
  }
}
