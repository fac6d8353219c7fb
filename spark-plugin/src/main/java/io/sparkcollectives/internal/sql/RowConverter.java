package io.sparkcollectives.internal.sql;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.columnar.RowIterators;
import io.sparkcollectives.internal.sql.rdd.ScalaSeqs;
import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.CatalystTypeConverters;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayBasedMapData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.GenericArrayData;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.sql.types.IntegerType;
import org.apache.spark.sql.types.LongType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.CalendarInterval;
import org.jspecify.annotations.Nullable;
import scala.Function1;

/**
 * Converts the rows that a user's function returns to Spark's internal form, and says which value
 * does not fit the declared schema. Spark's own converter lets numbers and nulls through unchecked.
 */
final class RowConverter {
  private static final Map<DataType, Class<?>> PLAIN_CLASSES =
      Map.of(
          DataTypes.BooleanType, Boolean.class,
          DataTypes.ByteType, Byte.class,
          DataTypes.ShortType, Short.class,
          DataTypes.IntegerType, Integer.class,
          DataTypes.LongType, Long.class,
          DataTypes.FloatType, Float.class,
          DataTypes.DoubleType, Double.class,
          DataTypes.BinaryType, byte[].class,
          DataTypes.CalendarIntervalType, CalendarInterval.class,
          DataTypes.NullType, Void.class);

  private interface Converter {
    @Nullable Object convert(@Nullable Object value);
  }

  /** A place in the schema. */
  private record SchemaPath(String label, DataType type) {
    SchemaPath child(String name, DataType childType) {
      return new SchemaPath(name + " of " + label, childType);
    }
  }

  private final int rank;
  private long rowNumber = -1;

  private RowConverter(int rank) {
    this.rank = rank;
  }

  static Iterator<InternalRow> convert(@Nullable Iterator<Row> rows, StructType schema, int rank) {
    if (rows == null) {
      throw new IllegalArgumentException(
          "The function returned null on rank %d. Return an empty iterator for no rows."
              .formatted(rank));
    }
    RowConverter checker = new RowConverter(rank);
    Converter converter = checker.of(new SchemaPath("the row", schema), false);
    // Widened, so that an element of another class reaches the check and not a cast.
    Iterator<?> elements = rows;
    return RowIterators.map(
        elements,
        row -> {
          checker.rowNumber++;
          return (InternalRow) requireNonNull(converter.convert(row));
        });
  }

  private Converter of(SchemaPath path, boolean nullable) {
    UnaryOperator<Object> present = ofPresent(path);
    return value -> {
      if (value == null && !nullable) {
        throw misfit(path, "cannot be null", null);
      }
      return value == null ? null : present.apply(value);
    };
  }

  private UnaryOperator<Object> ofPresent(SchemaPath path) {
    if (path.type instanceof StructType struct) {
      return ofStruct(path, struct);
    }
    if (path.type instanceof ArrayType array) {
      return ofArray(path, array);
    }
    if (path.type instanceof MapType map) {
      return ofMap(path, map);
    }
    Class<?> plain = PLAIN_CLASSES.get(path.type);
    if (plain == null) {
      return bySpark(path);
    }
    return value -> {
      if (!plain.isInstance(value)) {
        throw wrongClass(path, plain.getSimpleName(), value);
      }
      return value;
    };
  }

  private UnaryOperator<Object> ofStruct(SchemaPath path, StructType type) {
    List<Converter> fields =
        Stream.of(type.fields())
            .map(f -> of(path.child("`" + f.name() + "`", f.dataType()), f.nullable()))
            .toList();
    return value -> {
      if (!(value instanceof Row row)) {
        throw wrongClass(path, "Row", value);
      }
      if (row.length() != fields.size()) {
        throw misfit(path, "needs %d values, not %d".formatted(fields.size(), row.length()), null);
      }
      Object[] values = new Object[fields.size()];
      Arrays.setAll(values, i -> fields.get(i).convert(row.get(i)));
      return new GenericInternalRow(values);
    };
  }

  private UnaryOperator<Object> ofArray(SchemaPath path, ArrayType type) {
    Converter element = of(path.child("an element", type.elementType()), type.containsNull());
    return value -> {
      ArrayData bulk = inBulk(value, type.elementType());
      return bulk != null ? bulk : convertAll(elementsOf(path, value), element);
    };
  }

  private static @Nullable ArrayData inBulk(Object value, DataType element) {
    if (value instanceof double[] array && element instanceof DoubleType) {
      return UnsafeArrayData.fromPrimitiveArray(array);
    }
    if (value instanceof float[] array && element instanceof FloatType) {
      return UnsafeArrayData.fromPrimitiveArray(array);
    }
    if (value instanceof long[] array && element instanceof LongType) {
      return UnsafeArrayData.fromPrimitiveArray(array);
    }
    if (value instanceof int[] array && element instanceof IntegerType) {
      return UnsafeArrayData.fromPrimitiveArray(array);
    }
    return null;
  }

  private Collection<?> elementsOf(SchemaPath path, Object value) {
    if (value instanceof Collection<?> collection) {
      return collection;
    }
    if (value instanceof scala.collection.Seq<?> seq) {
      return ScalaSeqs.toJava(seq);
    }
    if (value.getClass().isArray()) {
      return IntStream.range(0, Array.getLength(value)).mapToObj(i -> Array.get(value, i)).toList();
    }
    throw wrongClass(path, "List or an array", value);
  }

  private UnaryOperator<Object> ofMap(SchemaPath path, MapType type) {
    Converter keys = of(path.child("a key", type.keyType()), false);
    Converter values = of(path.child("a value", type.valueType()), type.valueContainsNull());
    return value -> {
      if (value instanceof Map<?, ?> map) {
        return new ArrayBasedMapData(
            convertAll(map.keySet(), keys), convertAll(map.values(), values));
      }
      if (value instanceof scala.collection.Map<?, ?> map) {
        return new ArrayBasedMapData(
            convertAll(ScalaSeqs.toJava(map.keys()), keys),
            convertAll(ScalaSeqs.toJava(map.values()), values));
      }
      throw wrongClass(path, "Map", value);
    };
  }

  private static ArrayData convertAll(Collection<?> values, Converter converter) {
    return new GenericArrayData(values.stream().map(converter::convert).toArray());
  }

  /** Strings, decimals, times and user-defined types, each of which takes several classes. */
  private UnaryOperator<Object> bySpark(SchemaPath path) {
    Function1<Object, Object> spark = CatalystTypeConverters.createToCatalystConverter(path.type);
    return value -> {
      RuntimeException cause = null;
      try {
        Object converted = spark.apply(value);
        // Without ANSI mode, a decimal with too many digits becomes null.
        if (converted != null) {
          return converted;
        }
      } catch (RuntimeException e) {
        cause = e;
      }
      throw misfit(path, "cannot hold this " + value.getClass().getTypeName(), cause);
    };
  }

  private IllegalArgumentException wrongClass(SchemaPath path, String expected, Object value) {
    return misfit(
        path, "takes %s, not %s".formatted(expected, value.getClass().getTypeName()), null);
  }

  private IllegalArgumentException misfit(
      SchemaPath path, String problem, @Nullable Throwable cause) {
    return new IllegalArgumentException(
        "Row %d of rank %d does not fit the schema given to mapRanks: %s is %s and %s. Change the schema or the value."
            .formatted(rowNumber, rank, path.label, path.type.simpleString(), problem),
        cause);
  }
}
