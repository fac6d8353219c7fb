package io.sparkcollectives.internal.python;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Some numbers, which are read in order, and some bytes. It is a request or a reply. */
public final class WorkerMessage {
  private static final byte[] NO_DATA = {};

  private final long[] words;
  private final byte[] data;
  private int position;

  WorkerMessage(long[] words, byte[] data) {
    this.words = words;
    this.data = data;
  }

  @SuppressWarnings("EnumOrdinal") // The worker checks the order when it connects.
  static WorkerMessage reply(ReplyStatus status, byte[] data, long... values) {
    long[] words = new long[values.length + 1];
    words[0] = status.ordinal();
    System.arraycopy(values, 0, words, 1, values.length);
    return new WorkerMessage(words, data);
  }

  public static WorkerMessage ok(byte[] data) {
    return reply(ReplyStatus.OK, data);
  }

  public static WorkerMessage ok(long... values) {
    return reply(ReplyStatus.OK, NO_DATA, values);
  }

  static WorkerMessage step() {
    return reply(ReplyStatus.STEP, NO_DATA);
  }

  static WorkerMessage failure(Throwable error) {
    return reply(ReplyStatus.of(error), ReplyStatus.describe(error).getBytes(UTF_8));
  }

  long[] words() {
    return words;
  }

  public byte[] data() {
    return data;
  }

  public String text() {
    return new String(data, UTF_8);
  }

  boolean hasNext() {
    return position < words.length;
  }

  public long next() {
    return words[position++];
  }

  int nextInt() {
    long value = next();
    if (value != (int) value) {
      throw new IllegalArgumentException("Expected a 32-bit integer, but got " + value + ".");
    }
    return (int) value;
  }

  public <T> T nextOf(List<T> choices) {
    return choices.get(nextInt());
  }

  /** Reads a length, which is negative for null, and that many numbers. */
  long @Nullable [] nextCounts() {
    int length = nextInt();
    if (length < 0) {
      return null;
    }
    position += length;
    return Arrays.copyOfRange(words, position - length, position);
  }
}
