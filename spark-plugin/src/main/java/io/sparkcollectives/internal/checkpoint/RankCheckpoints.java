package io.sparkcollectives.internal.checkpoint;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.api.RankLostException;
import io.sparkcollectives.internal.columnar.RowIterators;
import io.sparkcollectives.internal.comm.CheckpointStore;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.common.IoAction;
import io.sparkcollectives.internal.protocol.GroupSpec;
import io.sparkcollectives.internal.protocol.RankLocation;
import io.sparkcollectives.internal.rpc.DriverService;
import java.io.IOException;
import java.io.Serializable;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.zip.CRC32C;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FSError;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.spark.SparkEnv;
import org.apache.spark.storage.BlockManager;
import org.apache.spark.storage.BlockManagerId;
import org.jspecify.annotations.Nullable;
import scala.collection.JavaConverters;

/** A Spark rank's checkpoints: on its executor, on another, and in the directory if it has one. */
public final class RankCheckpoints implements CheckpointStore, AutoCloseable {
  /** This rank's bytes of a whole checkpoint, on its executor's disk. */
  private record Held(RankBlocks blocks, int pieces, long step) {}

  private final RankContext rank;
  private final int ownRank;
  private final List<RankLocation> group;
  private final RankWaits waits;
  private final @Nullable CheckpointLocation directory;
  private @Nullable Held latest;
  private @Nullable FSDataOutputStream openFile;
  private long count;
  private long step;

  /**
   * @param group where each rank runs
   */
  public RankCheckpoints(
      RankContext rank,
      GroupSpec spec,
      List<RankLocation> group,
      DriverService<CheckpointIndex> index,
      @Nullable CheckpointLocation directory) {
    this.rank = rank;
    this.ownRank = rank.communicator().rank();
    this.group = group;
    this.waits = new RankWaits(rank, spec, index);
    this.directory = directory;
  }

  /** Agrees with the other ranks on the newest checkpoint that all can read, and fetches it. */
  public void resume() {
    if (waits.spec().id().attempt() == 0 && directory == null) {
      return;
    }
    int ranks = group.size();
    String path = directory == null ? null : directory.path();
    List<Checkpoint> candidates =
        rank.load(() -> waits.ask(stage -> stage.candidates(ranks, path)));
    int chosen = 0;
    while (chosen < candidates.size() && !tryToResume(candidates.get(chosen), chosen)) {
      chosen++;
    }
    int agreed = chosen;
    if (!candidates.isEmpty()) {
      tell(stage -> stage.resumeFrom(agreed));
    }
  }

  private boolean tryToResume(Checkpoint checkpoint, int candidate) {
    CheckpointFetcher fetcher =
        new CheckpointFetcher(checkpoint, ownRank, group, waits, this::holders, directory);
    Optional<String> damage = rank.load(fetcher::fetch);
    if (damage.isPresent()) {
      String problem = "the value of rank " + ownRank + " " + damage.get() + ".";
      tell(stage -> stage.warnOfDamage(candidate, problem));
    }
    if (rank.agreeOnMax(new long[] {damage.isPresent() ? 1 : 0})[0] == 1) {
      return false;
    }
    int pieces = checkpoint.ranks().get(ownRank).pieces();
    latest = new Held(fetcher.blocks(), pieces, checkpoint.step());
    return true;
  }

  /** The driver's disk serves only an application that has no second executor. */
  @SuppressWarnings("deprecation") // JavaConverters is what Scala 2.12 and 2.13 share.
  private List<BlockManagerId> holders() {
    BlockManager own = SparkEnv.get().blockManager();
    if (own.blockManagerId().isDriver()) {
      return List.of();
    }
    List<BlockManagerId> peers =
        JavaConverters.seqAsJavaList(own.master().getPeers(own.blockManagerId()));
    return peers.isEmpty()
        ? List.of(waits.ask(StageCheckpoints::driver))
        : CopyPlacement.rank(peers, group, ownRank);
  }

  private interface Notice extends Serializable {
    void to(StageCheckpoints stage) throws IOException;
  }

  private void tell(Notice notice) {
    waits.ask(
        stage -> {
          notice.to(stage);
          return true;
        });
  }

  @Override
  public Optional<Iterator<byte[]>> read() {
    Held held = latest;
    if (held == null) {
      return Optional.empty();
    }
    step = held.step;
    return Optional.of(RowIterators.numbered(held.pieces, piece -> readPiece(held, piece)));
  }

  private byte[] readPiece(Held held, int piece) {
    try {
      return held.blocks.get(piece).orElseThrow(() -> new IOException("a piece is gone"));
    } catch (IOException e) {
      RankLostException lost = RankWaits.lost("Cannot read this rank's checkpoint", e);
      rank.fail(lost);
      throw lost;
    }
  }

  @Override
  public Draft begin() {
    StageCheckpoints.Target target = waits.ask(StageCheckpoints::begin);
    if (directory != null) {
      Path file = directory.file(requireNonNull(target.folder()), ownRank);
      writing(() -> openFile = directory.files().create(file, false));
    }
    return new BlockDraft(new RankBlocks(target.blocks(), ownRank, group.size()));
  }

  private static void writing(IoAction write) {
    try {
      write.run();
    } catch (IOException | FSError e) {
      throw new RankLostException("Cannot write this rank's checkpoint: " + e.getMessage(), e);
    }
  }

  private final class BlockDraft implements Draft {
    private final RankBlocks blocks;
    private final BlockCopier copier;
    private final CRC32C checksum = new CRC32C();
    private long bytes;
    private int pieces;

    BlockDraft(RankBlocks blocks) {
      this.blocks = blocks;
      this.copier = new BlockCopier(blocks, holders(), waits);
    }

    @Override
    public void add(byte[] piece) {
      checksum.update(piece);
      bytes += piece.length;
      writing(() -> blocks.put(pieces++, piece));
      copier.add(piece);
      FSDataOutputStream file = openFile;
      if (file != null) {
        writing(() -> file.write(piece));
      }
    }

    @Override
    public void prepare() {
      FSDataOutputStream file = openFile;
      openFile = null;
      if (file != null) {
        writing(() -> CheckpointLocation.closeDurably(file));
      }
      copier.finish();
      int own = ownRank;
      Checkpoint.RankValue value = new Checkpoint.RankValue(bytes, checksum.getValue());
      long reached = step + 1;
      tell(stage -> stage.prepare(own, value, reached));
    }

    @Override
    public void commit() {
      long number = ++count;
      int ranks = group.size();
      tell(stage -> stage.commit(number, ranks));
      latest = new Held(blocks, pieces, ++step);
    }
  }

  @Override
  public void close() {
    IOUtils.closeStream(openFile);
  }
}
