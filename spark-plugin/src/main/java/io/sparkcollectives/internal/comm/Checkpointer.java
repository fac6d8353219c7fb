package io.sparkcollectives.internal.comm;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.internal.common.ByteSizes;
import io.sparkcollectives.internal.common.IoAction;
import io.sparkcollectives.internal.common.PieceOutputStream;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.SequenceInputStream;
import java.io.UncheckedIOException;
import java.util.Enumeration;
import java.util.Iterator;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Takes a rank's checkpoints: it writes the value, and the ranks vote before it counts. A value's
 * bytes begin with the name of their encoding.
 */
public final class Checkpointer {
  /** It is part of the stored format. */
  public static final int PIECE_BYTES = 8 << 20;

  private static final long MAX_BYTES = 16L << 30;

  private record OpenDraft(CheckpointStore.Draft draft, PieceOutputStream bytes) {}

  private final RankContextImpl rank;
  private final long maxBytes;
  private CheckpointStore store = new CheckpointStore.OnHeap();
  private @Nullable OpenDraft open;

  Checkpointer(RankContextImpl rank) {
    this(rank, MAX_BYTES);
  }

  Checkpointer(RankContextImpl rank, long maxBytes) {
    this.rank = rank;
    this.maxBytes = maxBytes;
  }

  /** Call it before the rank's own code runs. */
  public void use(CheckpointStore other) {
    store = other;
  }

  void save(Communicator comm, @Nullable Object value) {
    OutputStream out = begin(comm, rank.codec().name());
    failingRank(() -> rank.codec().write(value, out));
    commit();
  }

  @SuppressWarnings("unchecked") // It is a copy of what the rank saved.
  <T> Optional<T> restore(Communicator comm) {
    return open(comm, rank.codec().name()).map(in -> (T) rank.codec().read(in));
  }

  /** Waits for the rank's calls, and returns where its value goes. {@link #commit} follows. */
  public OutputStream begin(Communicator comm, String encoding) {
    rank.guard()
        .run(
            () -> {
              checkRoot(comm, "checkpoint");
              rank.checkNoGroup("checkpoint");
              if (rank.state().isInStep()) {
                throw new IllegalStateException(
                    "checkpoint cannot be called within a withRecovery step. Call it after one.");
              }
              rank.awaitAllWork();
            });
    failingRank(
        () -> {
          if (open != null) {
            throw new IllegalStateException("This rank did not finish its last checkpoint.");
          }
          CheckpointStore.Draft draft = store.begin();
          open = new OpenDraft(draft, new PieceOutputStream(PIECE_BYTES, limited(draft)));
          new DataOutputStream(open.bytes).writeUTF(encoding);
        });
    return requireNonNull(open).bytes;
  }

  private Consumer<byte[]> limited(CheckpointStore.Draft draft) {
    long[] total = {0};
    return piece ->
        failingRank(
            () -> {
              total[0] += piece.length;
              if (total[0] > maxBytes) {
                throw new IllegalArgumentException(
                    ("A rank's checkpoint may take %s, and this one takes more. Divide the state"
                            + " among the ranks, or write it to files and checkpoint their names.")
                        .formatted(ByteSizes.format(maxBytes)));
              }
              rank.checkAlive();
              draft.add(piece);
            });
  }

  public void commit() {
    OpenDraft done = requireNonNull(open);
    failingRank(
        () -> {
          done.bytes.finish();
          done.draft.prepare();
          rank.session().awaitObservedCallsChecked();
          // The step's vote covers every call so far, so no value rests on a mismatch or an abort.
          rank.withRecovery(((RankCommunicator) rank.communicator())::meetAtCheckpoint);
          done.draft.commit();
        });
    open = null;
  }

  /** Returns the bytes of the rank's value in the last whole checkpoint. */
  public Optional<InputStream> open(Communicator comm, String encoding) {
    checkRoot(comm, "restore");
    Optional<InputStream> found = rank.guard().call(store::read).map(Checkpointer::joined);
    found.ifPresent(in -> checkEncoding(in, encoding));
    return found;
  }

  @SuppressWarnings("JdkObsolete") // SequenceInputStream takes nothing else.
  private static InputStream joined(Iterator<byte[]> pieces) {
    return new SequenceInputStream(
        new Enumeration<>() {
          @Override
          public boolean hasMoreElements() {
            return pieces.hasNext();
          }

          @Override
          public InputStream nextElement() {
            return new ByteArrayInputStream(pieces.next());
          }
        });
  }

  private static void checkEncoding(InputStream in, String expected) {
    String stored;
    try {
      stored = new DataInputStream(in).readUTF();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    if (!stored.equals(expected)) {
      throw new IllegalStateException(
          ("The checkpoint was written with %s, but this job reads with %s. Use the same language"
                  + " and spark.serializer, or another checkpointDir.")
              .formatted(stored, expected));
    }
  }

  @SuppressWarnings("ReferenceEquality")
  private void checkRoot(Communicator comm, String call) {
    if (comm != rank.communicator()) {
      throw new IllegalStateException("Call " + call + " on the root communicator.");
    }
  }

  /** The other ranks would wait for a checkpoint that this one has given up. */
  private void failingRank(IoAction action) {
    try {
      action.run();
    } catch (IOException | RuntimeException | Error e) {
      rank.fail(e);
      rank.checkAlive();
      throw new IllegalStateException(e);
    }
  }
}
