package io.sparkcollectives.api;

/** The type of a {@link Buffer}'s elements. All ranks of a call must use the same one. */
public enum ElementType {
  INT8(1, false),
  UINT8(1, false),
  INT32(4, false),
  UINT32(4, false),
  INT64(8, false),
  UINT64(8, false),
  FLOAT16(2, true),
  BFLOAT16(2, true),
  FLOAT32(4, true),
  FLOAT64(8, true);

  private final int bytes;
  private final boolean floating;

  ElementType(int bytes, boolean floating) {
    this.bytes = bytes;
    this.floating = floating;
  }

  /** Returns the size of one element. */
  public int bytes() {
    return bytes;
  }

  /** Returns whether this is a floating-point type. */
  public boolean isFloating() {
    return floating;
  }
}
