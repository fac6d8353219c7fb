package io.sparkcollectives.internal.comm;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Where one rank's checkpoints go. It serves one thread at a time. */
public interface CheckpointStore {
  /** Starts the rank's part of the next checkpoint. */
  Draft begin();

  /** Returns the rank's bytes in the last whole checkpoint. */
  Optional<Iterator<byte[]>> read();

  /** A rank's part of a checkpoint that is not whole yet. */
  interface Draft {
    /** Takes over the next piece. */
    void add(byte[] piece);

    /** Returns once the bytes would outlive this process. */
    void prepare();

    /** Makes the checkpoint the last whole one. All ranks are known to have prepared it. */
    void commit();
  }

  /** Keeps the last checkpoint on the heap, for a group that is never retried. */
  final class OnHeap implements CheckpointStore {
    private @Nullable List<byte[]> latest;

    @Override
    public Draft begin() {
      List<byte[]> pieces = new ArrayList<>();
      return new Draft() {
        @Override
        public void add(byte[] piece) {
          pieces.add(piece);
        }

        @Override
        public void prepare() {}

        @Override
        public void commit() {
          latest = pieces;
        }
      };
    }

    @Override
    public Optional<Iterator<byte[]>> read() {
      return Optional.ofNullable(latest).map(List::iterator);
    }
  }
}
