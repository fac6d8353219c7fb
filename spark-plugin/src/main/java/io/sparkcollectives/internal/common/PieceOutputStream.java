package io.sparkcollectives.internal.common;

import java.io.OutputStream;
import java.util.Arrays;
import java.util.function.Consumer;

/** Hands what is written to a consumer, in arrays of one size. Only the last may be shorter. */
public final class PieceOutputStream extends OutputStream {
  private final int pieceBytes;
  private final Consumer<byte[]> consumer;
  private byte[] open = new byte[0];
  private int filled;
  private boolean hasFilledOne;

  public PieceOutputStream(int pieceBytes, Consumer<byte[]> consumer) {
    this.pieceBytes = pieceBytes;
    this.consumer = consumer;
  }

  @Override
  public void write(int value) {
    write(new byte[] {(byte) value}, 0, 1);
  }

  @Override
  public void write(byte[] bytes, int offset, int length) {
    for (int written = 0; written < length; ) {
      int count = Math.min(length - written, pieceBytes - filled);
      if (filled + count > open.length) {
        int wanted = hasFilledOne ? pieceBytes : 2 * (filled + count);
        open = Arrays.copyOf(open, Math.min(pieceBytes, wanted));
      }
      System.arraycopy(bytes, offset + written, open, filled, count);
      filled += count;
      written += count;
      if (filled == pieceBytes) {
        hasFilledOne = true;
        finish();
      }
    }
  }

  /** Hands over the rest. Closing does not, since a serializer closes its stream when it fails. */
  public void finish() {
    byte[] piece = filled == open.length ? open : Arrays.copyOf(open, filled);
    open = new byte[0];
    filled = 0;
    if (piece.length > 0) {
      consumer.accept(piece);
    }
  }
}
