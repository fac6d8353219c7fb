package io.sparkcollectives.internal.checkpoint;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.protocol.GroupId;
import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.apache.spark.SparkContext;
import org.apache.spark.storage.BlockManagerId;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The checkpoints of one stage, through all of its attempts. One thread uses it. */
final class StageCheckpoints implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(StageCheckpoints.class);

  private static final long LATE_WRITE_SECONDS = 10;

  /** Where the ranks write the next checkpoint. */
  record Target(int blocks, @Nullable String folder) implements Serializable {}

  private final SparkContext context;
  private final Runnable onProgress;
  private final Set<Integer> blockIds = new HashSet<>();
  private final Set<Integer> unfinished = new HashSet<>();
  private @Nullable CheckpointDirectory directory;
  private @Nullable Checkpoint latest;
  private long furthestStep;

  // What belongs to the current attempt.
  private GroupId group;
  private @Nullable List<Checkpoint> candidates;
  private @Nullable IllegalStateException refusal;
  private boolean resumed;
  private long committed;
  private long step;
  private @Nullable Target target;
  private final SortedMap<Integer, Checkpoint.RankValue> prepared = new TreeMap<>();

  StageCheckpoints(SparkContext context, GroupId group, Runnable onProgress) {
    this.context = context;
    this.group = group;
    this.onProgress = onProgress;
  }

  /** Refuses a rank of an attempt that has been replaced. */
  void enter(GroupId caller) {
    if (caller.attempt() < group.attempt()) {
      throw caller.endedError();
    }
    if (caller.attempt() > group.attempt()) {
      group = caller;
      candidates = null;
      refusal = null;
      resumed = false;
      committed = 0;
      step = 0;
      target = null;
      prepared.clear();
    }
  }

  /** Returns what the attempt can resume from, the best first. All its ranks get the same. */
  List<Checkpoint> candidates(int ranks, @Nullable String path)
      throws IOException, InterruptedException {
    if (refusal != null) {
      throw refusal;
    }
    if (candidates == null) {
      try {
        candidates = findCandidates(ranks, path);
      } catch (IllegalStateException e) {
        refusal = e;
        throw e;
      }
    }
    return candidates;
  }

  private List<Checkpoint> findCandidates(int ranks, @Nullable String path)
      throws IOException, InterruptedException {
    List<Checkpoint> found = new ArrayList<>(Stream.ofNullable(latest).toList());
    if (path != null) {
      if (directory == null) {
        String job = "stage %d of %s".formatted(group.stage(), context.applicationId());
        try {
          directory = new CheckpointDirectory(CheckpointLocation.of(path, context), job);
        } catch (IOException e) {
          throw new IllegalStateException("checkpointDir cannot use " + path + ": " + e, e);
        }
      }
      directory.list(ranks).forEach(stored -> found.add(stored.inBlocks(newBlockId(), false)));
    }
    return found;
  }

  private int newBlockId() {
    int id = context.newRddId();
    blockIds.add(id);
    return id;
  }

  void warnOfDamage(int candidate, String problem) {
    Checkpoint skipped = requireNonNull(candidates).get(candidate);
    LOG.warn("The ranks of {} skip {}: {}", group, skipped, problem);
  }

  /** Notes which candidate all ranks hold. One past the last stands for none. */
  void resumeFrom(int candidate) {
    if (resumed) {
      return;
    }
    resumed = true;
    List<Checkpoint> all = requireNonNull(candidates);
    if (candidate == all.size()) {
      latest = null;
      LOG.warn("No whole checkpoint is left, so the ranks of {} start over.", group);
    } else {
      Checkpoint chosen = all.get(candidate);
      latest = chosen.inBlocks(chosen.blocks(), true);
      LOG.info("The ranks of {} resume from {}.", group, chosen);
    }
    freeBlocksOfOthers();
  }

  BlockManagerId driver() {
    return context.env().blockManager().blockManagerId();
  }

  Target begin() {
    if (target == null) {
      String folder = directory == null ? null : directory.newFolder();
      target = new Target(newBlockId(), folder);
      unfinished.add(target.blocks);
    }
    return target;
  }

  /**
   * @param reached counts from the checkpoint that the rank has restored, which not all need to do
   */
  void prepare(int rank, Checkpoint.RankValue value, long reached) {
    step = Math.max(step, reached);
    prepared.put(rank, value);
  }

  /** Makes the attempt's checkpoint of this number whole, unless another rank has done so. */
  void commit(long number, int ranks) throws IOException {
    if (number <= committed) {
      return;
    }
    Target written = target;
    if (written == null || prepared.size() != ranks) {
      throw group.endedError();
    }
    unfinished.remove(written.blocks);
    Checkpoint whole =
        new Checkpoint(step, List.copyOf(prepared.values()), written.blocks, written.folder, true);
    if (directory != null) {
      directory.commit(whole);
    }
    Checkpoint before = latest;
    latest = whole;
    committed = number;
    target = null;
    prepared.clear();
    // A job that always fails at the same place must still end.
    if (step > furthestStep && (before == null || !before.ranks().equals(whole.ranks()))) {
      furthestStep = step;
      onProgress.run();
    }
    freeBlocksOfOthers();
    if (directory != null) {
      directory.deleteAllBut(
          Stream.concat(Stream.of(whole), Stream.ofNullable(before))
              .map(Checkpoint::folder)
              .toList());
    }
  }

  private void freeBlocksOfOthers() {
    for (int id : List.copyOf(blockIds)) {
      if (latest == null || id != latest.blocks()) {
        blockIds.remove(id);
        context.unpersistRDD(id, false);
      }
    }
  }

  @Override
  public void close() {
    latest = null;
    if (directory != null) {
      directory.close();
    }
    if (!context.isStopped()) {
      freeBlocksOfOthers();
    }
    // Ranks of a job that has ended write until they hear of it.
    CompletableFuture.delayedExecutor(LATE_WRITE_SECONDS, TimeUnit.SECONDS)
        .execute(
            () ->
                unfinished.stream()
                    .filter(id -> !context.isStopped())
                    .forEach(id -> context.unpersistRDD(id, false)));
  }
}
