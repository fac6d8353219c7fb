package io.sparkcollectives.group;

import io.sparkcollectives.api.CollectiveException;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.io.PrintWriter;
import java.io.StringWriter;

/**
 * Something that went wrong on one rank.
 *
 * @param trace the exception as it prints, for a driver that cannot load its class
 * @param thrown the serialized exception, or nothing if that failed
 */
public record Fault(int rank, Kind kind, String message, String trace, byte[] thrown) {
  private static final int MAX_MESSAGE_CHARS = 4000;
  private static final int MAX_TRACE_CHARS = 64_000;
  private static final int MAX_THROWN_BYTES = 1 << 20;

  /** What can still be done. */
  public enum Kind {
    /** The group may be rebuilt in place. */
    TRANSPORT,
    /** This rank cannot go on, but another attempt may succeed. */
    LOST,
    /** It would only happen again. */
    FATAL
  }

  static Fault of(int rank, Kind kind, Throwable error) {
    String message = error instanceof CollectiveException ? error.getMessage() : error.toString();
    StringWriter trace = new StringWriter();
    error.printStackTrace(new PrintWriter(trace));
    return new Fault(
        rank,
        kind,
        Texts.cut(String.valueOf(message), MAX_MESSAGE_CHARS),
        Texts.cut(trace.toString(), MAX_TRACE_CHARS),
        kind == Kind.FATAL ? serialize(error) : new byte[0]);
  }

  private static byte[] serialize(Throwable error) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(error);
    } catch (IOException | RuntimeException e) {
      return new byte[0];
    }
    return bytes.size() <= MAX_THROWN_BYTES ? bytes.toByteArray() : new byte[0];
  }
}
