package io.sparkcollectives.rank;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Parts;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Plans the calls that carry serialized objects. */
final class ObjectCalls {
  private ObjectCalls() {}

  static <T extends @Nullable Object> Supplier<T> broadcast(
      Draft draft, ObjectCodec codec, @Nullable T value, int root) {
    Arguments.checkRank("root", root, draft.team());
    byte[] bytes = draft.team().rank() == root ? codec.encode(value) : new byte[0];
    Supplier<Buffer> received = SizedCalls.broadcastBytes(draft, "broadcastObject", bytes, root);
    return () -> {
      try (Buffer buffer = received.get()) {
        return decode(codec, buffer);
      }
    };
  }

  static <T extends @Nullable Object> Supplier<List<T>> allGather(
      Draft draft, ObjectCodec codec, T value) {
    Buffer own = Buffer.wrap(codec.encode(value));
    Supplier<Parts> received = SizedCalls.allGather(draft, "allGatherObject", own);
    return () -> {
      try (Parts parts = received.get()) {
        List<T> values = new ArrayList<>();
        for (int rank = 0; rank < draft.team().size(); rank++) {
          values.add(decode(codec, parts.from(rank)));
        }
        return values;
      }
    };
  }

  // The caller's type is only a promise that ranks make to each other.
  @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals", "NullAway"})
  private static <T extends @Nullable Object> T decode(ObjectCodec codec, Buffer bytes) {
    return (T) codec.decode(bytes.toByteArray());
  }
}
