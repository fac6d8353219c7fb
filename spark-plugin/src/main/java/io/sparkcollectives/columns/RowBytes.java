package io.sparkcollectives.columns;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import java.util.Iterator;
import java.util.function.IntFunction;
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
    RowSpool spool = rows.spool();
    if (!spool.held().isEmpty()) {
      try (RowStore paged = rows.part(rows.rows())) {
        return pack(comm, label, paged);
      }
    }
    IntFunction<Parcel.Outgoing> piece =
        page ->
            new Parcel.Outgoing(
                new byte[0],
                spool.pageSize(page),
                target -> {
                  rows.home().checkAlive().run();
                  target.copyFrom(spool.page(page).contents());
                });
    return Parcel.pack(comm, label, IntStream.range(0, spool.pageCount()).mapToObj(piece).toList());
  }

  @Override
  public Iterator<UnsafeRow> unpack(StructType schema, Parcel.Piece piece) {
    return new Page(piece.data().toByteArray()).rows(schema.length());
  }
}
