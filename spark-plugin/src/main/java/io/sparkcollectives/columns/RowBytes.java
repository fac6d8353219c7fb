package io.sparkcollectives.columns;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructType;

/** Rows travel as the bytes in which they are stored, which works for every schema. */
public final class RowBytes implements RowFormat {
  @Override
  public String name() {
    return "rows";
  }

  @Override
  public Buffer pack(Communicator comm, String label, RowStore rows) {
    List<Parcel.Outgoing> pieces = new ArrayList<>();
    for (RowSpool spool : rows.spools()) {
      IntStream.range(0, spool.pageCount()).forEach(page -> pieces.add(piece(rows, spool, page)));
    }
    return Parcel.pack(comm, label, pieces);
  }

  private static Parcel.Outgoing piece(RowStore rows, RowSpool spool, int page) {
    return new Parcel.Outgoing(
        new byte[0],
        spool.pageSize(page),
        target -> {
          rows.home().checkAlive().run();
          target.copyFrom(spool.page(page).contents());
        });
  }

  @Override
  public Iterator<UnsafeRow> unpack(StructType schema, Parcel.Piece piece) {
    return new Page(piece.data().toByteArray()).rows(schema.length());
  }
}
