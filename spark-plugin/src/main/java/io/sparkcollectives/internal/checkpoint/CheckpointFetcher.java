package io.sparkcollectives.internal.checkpoint;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toSet;

import io.sparkcollectives.internal.comm.Checkpointer;
import io.sparkcollectives.internal.protocol.RankLocation;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;
import org.apache.hadoop.fs.ChecksumException;
import org.apache.hadoop.fs.Path;
import org.apache.spark.storage.BlockManagerId;
import org.jspecify.annotations.Nullable;

/** Brings a rank's bytes of a checkpoint to its executor, checks them, and renews their copy. */
record CheckpointFetcher(
    Checkpoint checkpoint,
    int rank,
    List<RankLocation> group,
    RankWaits waits,
    Supplier<List<BlockManagerId>> holders,
    @Nullable CheckpointLocation directory) {

  private interface PieceSource {
    /** Returns nothing if the piece exists nowhere. */
    Optional<byte[]> read(int piece) throws IOException;
  }

  RankBlocks blocks() {
    return new RankBlocks(checkpoint.blocks(), rank, group.size());
  }

  private Checkpoint.RankValue expected() {
    return checkpoint.ranks().get(rank);
  }

  /** Returns what is wrong with the bytes. An error that may pass ends the attempt instead. */
  Optional<String> fetch() {
    try {
      return checkpoint.onExecutors() ? check(this::fromExecutors) : fromDirectory();
    } catch (FileNotFoundException e) {
      return Optional.of("is missing");
    } catch (ChecksumException e) {
      return Optional.of("is damaged");
    } catch (IOException e) {
      throw RankWaits.lost("Cannot read " + checkpoint, e);
    }
  }

  private Optional<String> fromDirectory() throws IOException {
    CheckpointLocation location = requireNonNull(directory);
    Path file = location.file(requireNonNull(checkpoint.folder()), rank);
    long size = location.files().getFileStatus(file).getLen();
    if (size != expected().bytes()) {
      return Optional.of("has %d bytes, not %d".formatted(size, expected().bytes()));
    }
    try (InputStream in = location.files().open(file)) {
      return check(
          piece -> {
            byte[] bytes = in.readNBytes(Checkpointer.PIECE_BYTES);
            blocks().put(piece, bytes);
            return Optional.of(bytes);
          });
    }
  }

  private Optional<byte[]> fromExecutors(int piece) throws IOException {
    Optional<byte[]> own = blocks().get(piece);
    if (own.isPresent()) {
      return own;
    }
    // Spark may still list a lost executor, and those of the group are known to be alive.
    Set<String> alive = group.stream().map(RankLocation::executor).collect(toSet());
    List<BlockManagerId> places = new ArrayList<>(blocks().holders(piece));
    places.sort(Comparator.comparing(holder -> !alive.contains(holder.executorId())));
    for (BlockManagerId holder : places) {
      try {
        byte[] bytes = blocks().fetch(piece, holder);
        blocks().put(piece, bytes);
        return Optional.of(bytes);
      } catch (Exception e) { // Scala declares none.
        waits.rank().checkAlive();
        if (holder.equals(places.get(places.size() - 1)) && !blocks().holders(piece).isEmpty()) {
          throw new IOException("executor " + holder.executorId() + " did not send it: " + e, e);
        }
      }
    }
    return Optional.empty();
  }

  private Optional<String> check(PieceSource source) throws IOException {
    List<BlockManagerId> wanted = holders.get();
    BlockCopier copier = new BlockCopier(blocks(), hasCopy(wanted) ? List.of() : wanted, waits);
    CRC32C checksum = new CRC32C();
    for (int piece = 0; piece < expected().pieces(); piece++) {
      waits.rank().checkAlive();
      Optional<byte[]> bytes = source.read(piece);
      if (bytes.isEmpty()) {
        return Optional.of("was lost with the executors that held it");
      }
      checksum.update(bytes.get());
      copier.add(bytes.get());
    }
    copier.finish();
    return checksum.getValue() == expected().checksum()
        ? Optional.empty()
        : Optional.of("does not match its checksum");
  }

  /** Returns whether the best holder has every piece. Another may be lost, and still listed. */
  private boolean hasCopy(List<BlockManagerId> wanted) {
    return wanted.isEmpty()
        || IntStream.range(0, expected().pieces())
            .allMatch(piece -> blocks().holders(piece).contains(wanted.get(0)));
  }
}
