package io.sparkcollectives.internal.linalg;

import io.sparkcollectives.internal.columnar.MlVectors;
import io.sparkcollectives.internal.columnar.NumericColumn;
import java.util.Arrays;
import java.util.Iterator;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.util.ArrayData;

/** A matrix on the heap, in compressed sparse row form. */
record Csr(int[] offsets, int[] indices, double[] values) {
  /** Takes the next rows of a column of vectors, without their zeros. */
  static Csr read(NumericColumn vectors, Iterator<InternalRow> from, int rows) {
    int[] offsets = new int[rows + 1];
    int[] indices = new int[rows];
    double[] values = new double[rows];
    int size = 0;
    for (int i = 0; i < rows; i++) {
      InternalRow row = from.next();
      ArrayData stored = vectors.elements(row);
      int[] places =
          vectors.isSparse(row)
              ? MlVectors.indices(MlVectors.struct(row, vectors.ordinal()))
              : null;
      int count = stored.numElements();
      if (size + count > values.length) {
        indices = Arrays.copyOf(indices, Math.max(size + count, 2 * size));
        values = Arrays.copyOf(values, indices.length);
      }
      for (int j = 0; j < count; j++) {
        values[size] = stored.getDouble(j);
        indices[size] = places == null ? j : places[j];
        size += values[size] == 0 ? 0 : 1;
      }
      offsets[i + 1] = size;
    }
    return new Csr(offsets, Arrays.copyOf(indices, size), Arrays.copyOf(values, size));
  }

  int rows() {
    return offsets.length - 1;
  }

  int longestRow() {
    return IntStream.range(0, rows()).map(i -> offsets[i + 1] - offsets[i]).max().orElse(0);
  }

  /** The transpose without its empty rows, of which wide data has many. */
  record Transposed(int[] columns, Csr entries) {}

  Transposed transpose(int width) {
    int[] next = new int[width];
    for (int column : indices) {
      next[column]++;
    }
    int[] columns = IntStream.range(0, width).filter(column -> next[column] > 0).toArray();
    int[] starts = new int[columns.length + 1];
    for (int i = 0; i < columns.length; i++) {
      starts[i + 1] = starts[i] + next[columns[i]];
      next[columns[i]] = starts[i];
    }
    Csr entries = new Csr(starts, new int[indices.length], new double[indices.length]);
    for (int row = 0; row < rows(); row++) {
      for (int from = offsets[row]; from < offsets[row + 1]; from++) {
        int to = next[indices[from]]++;
        entries.indices[to] = row;
        entries.values[to] = values[from];
      }
    }
    return new Transposed(columns, entries);
  }
}
