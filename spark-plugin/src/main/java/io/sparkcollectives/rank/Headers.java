package io.sparkcollectives.rank;

import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.group.Call;
import io.sparkcollectives.memory.HostMemory;
import io.sparkcollectives.transport.Hashing;
import io.sparkcollectives.transport.Operation;
import io.sparkcollectives.transport.Span;
import io.sparkcollectives.transport.Team;
import java.nio.LongBuffer;
import java.util.stream.IntStream;

/**
 * Rows of numbers that travel ahead of a call's data, in memory that Java can read. A rank that is
 * in another call sends arbitrary bytes, so each row ends with a checksum that depends on the call.
 */
final class Headers {
  private final Call call;
  private final int width;
  private final Span span;
  private final LongBuffer words;

  Headers(Draft draft, Call call, int rows, int width) {
    this.call = call;
    this.width = width;
    this.span = draft.loans().staging(ElementType.INT64, rows * (width + 1L));
    // The pool may hand back the memory of an earlier call, with valid rows in it.
    HostMemory.zero(span.address(), span.bytes());
    this.words = HostMemory.window(span.address(), (int) span.bytes()).asLongBuffer();
  }

  /** Adds to a draft the sharing of one row from every rank. */
  static Headers allGather(Draft draft, Call call, long... own) {
    Team team = draft.team();
    Headers headers = new Headers(draft, call, team.size(), own.length);
    headers.put(team.rank(), own);
    long[] counts = Span.evenShares(headers.span.count(), team.size());
    draft.addCollective(call, new Operation.AllGather(team, headers.span, counts));
    return headers;
  }

  /** Adds to a draft the sharing of the root's row, which on other ranks gives only the width. */
  static Headers broadcast(Draft draft, Call call, long... row) {
    Headers headers = new Headers(draft, call, 1, row.length);
    if (draft.team().rank() == call.root()) {
      headers.put(0, row);
    }
    draft.addCollective(call, new Operation.Broadcast(draft.team(), headers.span, call.root()));
    return headers;
  }

  Span row(int row) {
    return span.slice(row * (width + 1L), width + 1L);
  }

  void put(int row, long... values) {
    words.put(row * (width + 1), values).put(row * (width + 1) + width, checksum(values));
  }

  long[] get(int row) {
    long[] values = new long[width];
    words.get(row * (width + 1), values);
    if (words.get(row * (width + 1) + width) != checksum(values)) {
      throw new TransportException("the sizes that arrived for " + call + " are not valid");
    }
    return values;
  }

  /** Returns one number from each row. */
  long[] column(int index) {
    int rows = (int) span.count() / (width + 1);
    return IntStream.range(0, rows).mapToLong(row -> get(row)[index]).toArray();
  }

  private long checksum(long[] values) {
    int type = call.type() == null ? 0 : call.type().name().hashCode();
    return Hashing.of(call.name().hashCode(), type, call.root(), Hashing.of(values));
  }
}
