package io.sparkcollectives.cudf;

import ai.rapids.cudf.Table;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.columns.ArrowBuilder;
import io.sparkcollectives.columns.ArrowColumn;
import io.sparkcollectives.columns.ArrowType;
import io.sparkcollectives.columns.Parcel;
import io.sparkcollectives.columns.RowBatches;
import io.sparkcollectives.columns.RowFormat;
import io.sparkcollectives.columns.RowStore;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** Rows travel as cuDF's packed tables, one for each batch, so that no size is past its limits. */
final class PackedRows implements RowFormat {
  private final List<ArrowType> types;

  PackedRows(ArrowType schema) {
    this.types = schema.children();
  }

  @Override
  public String name() {
    return "cuDF tables";
  }

  @Override
  public Buffer pack(Communicator comm, String label, RowStore rows) {
    CudfRuntime.enter(comm.device());
    try (Scope scope = new Scope()) {
      List<Parcel.Outgoing> pieces = new ArrayList<>();
      RowBatches batches = new RowBatches(rows, ArrowTransfer.BATCH_BYTES);
      while (batches.hasNext()) {
        try (Table table = ArrowTransfer.upload(ArrowBuilder.of(types, batches.next()))) {
          pieces.add(Tables.pack(scope, table));
        }
      }
      return Parcel.pack(comm, label, pieces);
    }
  }

  @Override
  public Iterator<InternalRow> unpack(StructType schema, Parcel.Piece piece) {
    try (Table table = Tables.unpack(piece)) {
      return ArrowColumn.toRows(
          IntStream.range(0, types.size())
              .mapToObj(i -> ArrowTransfer.download(types.get(i), table.getColumn(i)))
              .toList());
    }
  }
}
