package io.sparkcollectives.internal.connect;

import io.sparkcollectives.internal.sql.RankValues;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.StructType;

/** A run's values as rows, a page for each request of the client. */
final class ValuePages {
  /** A row has either the sizes, with which the values start or start anew, or their next bytes. */
  static final StructType SCHEMA = StructType.fromDDL("sizes array<long>, bytes binary");

  private static final int PAGE_BYTES = 16 << 20;

  private final RankValues values;
  private boolean started;
  private long remaining;

  ValuePages(RankValues values) {
    this.values = values;
  }

  boolean hasNext() {
    return !started || remaining > 0;
  }

  List<Row> next() {
    List<Row> page = new ArrayList<>();
    for (long pageBytes = 0; hasNext() && pageBytes < PAGE_BYTES; ) {
      byte[] slice = started ? values.next() : null;
      if (slice == null) {
        started = true;
        long[] sizes = values.sizes();
        remaining = LongStream.of(sizes).sum();
        page.add(RowFactory.create(LongStream.of(sizes).boxed().toList(), null));
      } else {
        remaining -= slice.length;
        pageBytes += slice.length;
        page.add(RowFactory.create(null, slice));
      }
    }
    return page;
  }
}
