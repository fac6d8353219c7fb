package io.sparkcollectives.internal.memory;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.ElementType;
import java.nio.ByteBuffer;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A buffer outside the heap: all of an {@link Allocation}, or a view of part of it. */
public final class NativeBuffer implements Buffer {
  /** Copies go piece by piece, which bounds the pinned memory that they need. */
  private static final int PIECE_BYTES = 8 << 20;

  private final Arena arena;
  private final Allocation block;
  private final boolean onHost;
  private final ElementType type;
  private final long address;
  private final long count;
  private final boolean readOnly;
  private final @Nullable NativeBuffer parent;
  private volatile boolean closed;

  NativeBuffer(Arena arena, Allocation block, boolean onHost, ElementType type, long count) {
    this.arena = arena;
    this.block = block;
    this.onHost = onHost;
    this.type = type;
    this.address = block.address();
    this.count = count;
    this.readOnly = false;
    this.parent = null;
  }

  private NativeBuffer(
      NativeBuffer parent, ElementType type, long offset, long count, boolean readOnly) {
    parent.checkOpen();
    long bytes = Math.multiplyExact(count, type.bytes());
    Objects.checkFromIndexSize(offset, bytes / parent.type.bytes(), parent.count);
    this.arena = parent.arena;
    this.block = parent.block;
    this.onHost = parent.onHost;
    this.type = type;
    this.address = parent.address + offset * parent.type.bytes();
    this.count = count;
    this.readOnly = readOnly;
    this.parent = parent;
  }

  @Override
  public ElementType type() {
    return type;
  }

  @Override
  public long count() {
    return count;
  }

  public long bytes() {
    return count * type.bytes();
  }

  @Override
  public long address() {
    checkOpen();
    return address;
  }

  Allocation block() {
    return block;
  }

  public boolean belongsTo(Arena owner) {
    return arena == owner;
  }

  @Override
  public NativeBuffer slice(long offset, long length) {
    return new NativeBuffer(this, type, offset, length, readOnly);
  }

  public NativeBuffer readOnlyView() {
    return new NativeBuffer(this, type, 0, count, true);
  }

  /** Returns a view of the same bits as elements of another type of the same size. */
  public NativeBuffer viewAs(ElementType other) {
    if (other.bytes() != type.bytes()) {
      throw new IllegalArgumentException("Cannot view " + this + " as " + other + ".");
    }
    return new NativeBuffer(this, other, 0, count, readOnly);
  }

  /** Returns a view of this buffer of bytes: {@code length} elements from a byte's offset. */
  public NativeBuffer elementsAt(long offset, ElementType other, long length) {
    if (type.bytes() != 1) {
      throw new IllegalArgumentException("Cannot view " + this + " as " + other + ".");
    }
    return new NativeBuffer(this, other, offset, length, readOnly);
  }

  @Override
  public boolean overlaps(Buffer other) {
    return other instanceof NativeBuffer that
        && block == that.block
        && Math.max(address, that.address)
            < Math.min(address + bytes(), that.address + that.bytes());
  }

  /** Keeps the memory for a pending call, until the returned action is run. */
  public Runnable retainForCall(boolean forWriting) {
    checkAccess(forWriting);
    block.borrow(true);
    return () -> block.giveBack(true);
  }

  @Override
  public void copyFrom(Buffer source) {
    CopyChecks.checkSameShape(source, this);
    if (source instanceof NativeBuffer that) {
      if (that.arena != arena && !(onHost && that.onHost)) {
        throw new IllegalArgumentException("These buffers belong to different ranks.");
      }
      if (overlaps(that)) {
        throw new IllegalArgumentException("Cannot copy between buffers that overlap.");
      }
      that.access(false, () -> copyFromAddress(that.address, onHost && that.onHost));
    } else {
      write((offset, length, piece) -> source.slice(offset, length).copyTo(piece));
    }
  }

  @Override
  public void copyTo(Buffer target) {
    if (target instanceof NativeBuffer) {
      target.copyFrom(this);
    } else {
      CopyChecks.checkSameShape(this, target);
      read((offset, length, piece) -> target.slice(offset, length).copyFrom(piece));
    }
  }

  @Override
  public void copyFrom(ByteBuffer source) {
    CopyChecks.checkSameSize(this, source);
    write((offset, length, piece) -> piece.put(range(source, offset, length)));
  }

  @Override
  public void copyTo(ByteBuffer target) {
    CopyChecks.checkSameSize(this, target);
    read((offset, length, piece) -> range(target, offset, length).put(piece));
  }

  /** Fills this from device memory that cuDF owns, after cuDF's work on it. */
  public void copyFromCudf(long source) {
    arena.device().followDefaultStream();
    copyFromAddress(source, false);
  }

  /** Copies this to device memory that cuDF owns. It is there on return. */
  public void copyToCudf(long target) {
    arena.device().followDefaultStream();
    access(false, () -> copyOnStream(address, target, bytes()));
  }

  private void copyFromAddress(long source, boolean hostToHost) {
    access(
        true,
        () -> {
          if (hostToHost) {
            HostMemory.copy(source, address, bytes());
          } else {
            copyOnStream(source, address, bytes());
          }
        });
  }

  /** The Java side of a copy: it fills or drains {@code bytes}, which stand for some elements. */
  private interface PieceCopier {
    void handle(long offset, long length, ByteBuffer bytes);
  }

  private void write(PieceCopier filler) {
    access(true, () -> forEachPiece(true, filler));
  }

  private void read(PieceCopier drainer) {
    access(false, () -> forEachPiece(false, drainer));
  }

  private void forEachPiece(boolean writing, PieceCopier piece) {
    long step = Math.min(count, PIECE_BYTES / type.bytes());
    try (NativeBuffer pinned = onHost ? null : arena.allocateStaging(type, step)) {
      for (long offset = 0; offset < count; offset += step) {
        long length = Math.min(step, count - offset);
        int bytes = (int) length * type.bytes();
        long own = address + offset * type.bytes();
        long reachable = pinned == null ? own : pinned.address;
        if (pinned != null && !writing) {
          copyOnStream(own, reachable, bytes);
        }
        piece.handle(offset, length, HostMemory.window(reachable, bytes));
        if (pinned != null && writing) {
          copyOnStream(reachable, own, bytes);
        }
      }
    }
  }

  private void copyOnStream(long from, long to, long bytes) {
    arena.device().copy(from, to, bytes);
    arena.ordering().awaitStream();
  }

  /** Runs a copy after the calls that it must follow, and keeps the memory meanwhile. */
  private void access(boolean forWriting, Runnable copy) {
    checkAccess(forWriting);
    if (!onHost || block.hasPendingCalls()) {
      arena.ordering().awaitCalls();
    }
    block.borrow(false);
    try {
      copy.run();
    } finally {
      block.giveBack(false);
    }
  }

  private ByteBuffer range(ByteBuffer whole, long offset, long length) {
    return whole.slice(whole.position() + (int) offset * type.bytes(), (int) length * type.bytes());
  }

  private void checkAccess(boolean forWriting) {
    checkOpen();
    if (forWriting && readOnly) {
      throw new IllegalArgumentException(
          "A shard's column is read-only. Copy it into a buffer from Communicator.allocate.");
    }
  }

  private void checkOpen() {
    if (closed) {
      throw new IllegalStateException("This buffer is closed.");
    }
    if (parent == null) {
      block.checkOpen();
    } else {
      parent.checkOpen();
    }
  }

  @Override
  public void close() {
    closed = true;
    if (parent == null) {
      arena.release(block);
    }
  }

  @Override
  public String toString() {
    return count + " " + type;
  }
}
