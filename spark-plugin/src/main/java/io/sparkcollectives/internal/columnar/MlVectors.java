package io.sparkcollectives.internal.columnar;

import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.UserDefinedType;
import org.apache.spark.sql.vectorized.ColumnVector;

/** MLlib's vectors in their SQL form, a struct, so that nothing here needs MLlib's classes. */
public final class MlVectors {
  private static final Set<String> CLASSES =
      Set.of("org.apache.spark.ml.linalg.Vector", "org.apache.spark.mllib.linalg.Vector");

  private static final int FORM = 0;
  private static final int SIZE = 1;
  private static final int INDICES = 2;
  private static final int VALUES = 3;
  private static final int FIELDS = 4;
  private static final byte DENSE = 1;

  private MlVectors() {}

  public static boolean isVector(DataType type) {
    return type instanceof UserDefinedType<?> udt
        && udt.userClass() != null
        && CLASSES.contains(udt.userClass().getName());
  }

  public static InternalRow struct(InternalRow row, int ordinal) {
    return row.getStruct(ordinal, FIELDS);
  }

  static boolean isSparse(InternalRow vector) {
    return vector.getByte(FORM) != DENSE;
  }

  static int size(InternalRow vector) {
    return isSparse(vector) ? vector.getInt(SIZE) : values(vector).numElements();
  }

  public static int omittedZeros(InternalRow vector) {
    return size(vector) - values(vector).numElements();
  }

  static ArrayData values(InternalRow vector) {
    return vector.getArray(VALUES);
  }

  /** Returns the places of a sparse vector's values. */
  public static int[] indices(InternalRow vector) {
    return vector.getArray(INDICES).toIntArray();
  }

  /** Returns all elements, with zeros where a sparse vector stores none. */
  public static ArrayData toArray(InternalRow vector) {
    ArrayData values = values(vector);
    if (!isSparse(vector)) {
      return values;
    }
    double[] all = new double[size(vector)];
    int[] indices = indices(vector);
    for (int i = 0; i < indices.length; i++) {
      all[indices[i]] = values.getDouble(i);
    }
    return UnsafeArrayData.fromPrimitiveArray(all);
  }

  /** Returns the arrays of a columnar batch's vectors, none of them null, if all are dense. */
  static Optional<ColumnVector> denseValues(ColumnVector vectors, int rows) {
    ColumnVector forms = vectors.getChild(FORM);
    return IntStream.range(0, rows).allMatch(row -> forms.getByte(row) == DENSE)
        ? Optional.of(vectors.getChild(VALUES))
        : Optional.empty();
  }

  public static InternalRow dense(ArrayData values) {
    return new GenericInternalRow(new Object[] {DENSE, null, null, values});
  }
}
